"""A connection once Noise has secured it.

libp2p's own session copies each byte six times, and writes to the socket once for each Noise message.
"""

from typing import Any

from libp2p.peer.id import ID
from libp2p.security.noise.io import MAX_PLAINTEXT_LENGTH, SIZE_NOISE_MESSAGE_LEN

from node.p2p.transport.frames import Pipe


class Session:
    def __init__(self, pipe: Pipe, secured: Any) -> None:
        """`secured` is what libp2p's handshake on this pipe gave. Nothing may have been read from it."""
        self.peer_id: ID = secured.get_remote_peer()
        self.is_initiator: bool = secured.is_initiator
        self._pipe = pipe
        self._cipher = secured.conn
        self._unread = memoryview(b"")

    async def read(self, size: int) -> bytes:
        parts = []
        while size:
            if not self._unread:
                self._unread = memoryview(await self._read_message())
            parts.append(self._unread[:size])
            self._unread = self._unread[size:]
            size -= len(parts[-1])
        return b"".join(parts)

    async def write(self, data: bytes) -> None:
        parts = []
        for start in range(0, len(data), MAX_PLAINTEXT_LENGTH):
            message = self._cipher.encrypt(data[start : start + MAX_PLAINTEXT_LENGTH])
            parts += [len(message).to_bytes(SIZE_NOISE_MESSAGE_LEN), message]
        await self._pipe.write(b"".join(parts))

    def reset(self) -> None:
        self._pipe.reset()

    async def _read_message(self) -> bytes:
        size = int.from_bytes(await self._pipe.read(SIZE_NOISE_MESSAGE_LEN))
        plain: bytes = self._cipher.decrypt(await self._pipe.read(size))
        if not plain:
            raise EOFError("an empty Noise message")
        return plain
