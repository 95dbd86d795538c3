"""The asyncio daemon: the only place where storage, consensus and verification meet."""
