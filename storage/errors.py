"""How storage fails. It imports nothing, as every command may have to report one of these."""


class StoreError(Exception):
    """The store cannot be opened or written."""


class StoreDamaged(StoreError):
    """A row is not as it was written, or LMDB cannot find its way to one."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"the store is damaged ({cause}). Stop the node, and run `clawnode scrub --repair`")
        self.cause = cause


class TierError(Exception):
    """The tier could not be asked, which says nothing about what it holds."""


class Incomplete(TierError):
    """All that could be read has been, but the list of what the copy held is damaged."""
