"""Keeps a validator whose store was rebuilt from contradicting a vote that it has forgotten."""

from collections.abc import Callable

from pydantic import BaseModel

from node.ingest import Ingest
from storage.local import Batch, Reader
from storage.rows import Rows


class _Rebuilt(BaseModel):
    # The last height at which it may have voted. None until enough validators have been heard.
    through: int | None = None


def _rows(reader: Reader) -> Rows[_Rebuilt]:
    return Rows(reader, "state", "caution", _Rebuilt)


def impose(batch: Batch) -> None:
    _rows(batch)["rebuilt"] = _Rebuilt()


def lift(batch: Batch) -> None:
    _rows(batch).pop("rebuilt")


async def reason_to_hold(ingest: Ingest, has_synced_with: Callable[[str], bool]) -> str | None:
    """Why no ballot may be signed yet. None, for good, once the danger has passed."""
    with ingest.writer.local.snapshot() as snapshot:
        rebuilt = _rows(snapshot).get("rebuilt")
    if rebuilt is None:
        return None
    with ingest.views() as views:
        decided, council = views.ledger.height, views.council(views.ledger.charter)
        highest_seen = decided + 1 if views.height(decided + 1).rounds else decided
    unheard = [did for did in council.validators if did != ingest.key.did and not has_synced_with(did)]
    if not unheard or (rebuilt.through is not None and decided >= rebuilt.through):
        await ingest.writer.write(lift)
        return None
    # It voted at a height only after a quorum had precommitted at the one before. Once it has the logs of
    # a quorum, counting itself, one of them shows that height; a stale archive alone might not.
    if rebuilt.through is None and len(council.validators) - len(unheard) >= council.quorum:
        rebuilt.through = highest_seen + 1
        await ingest.writer.write(lambda batch: _rows(batch).__setitem__("rebuilt", rebuilt))
    other_way = (
        "" if rebuilt.through is None else f", or until height {rebuilt.through} is decided without it"
    )
    return (
        f"this node's store was rebuilt, so it signs no ballot until it has synced with {', '.join(unheard)}"
        f"{other_way}. `clawnode run --vote-now` overrides this, at the risk of a double vote"
    )
