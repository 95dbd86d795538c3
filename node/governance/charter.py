"""This node's network and its charters. The one in force is kept pinned in `network.json`."""

import asyncio

from consensus.confirmation import pin_of
from node.base.errors import Forbidden
from node.base.home import Home
from node.base.home_files import read_network, write_network
from node.p2p.sync.pin import Pin
from node.reviews.examiners import body_of
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol.api.charter import CharterReport
from protocol.charter import Charter, Policy
from protocol.quorum import ValidatorSet
from storage.tiered_reader import TieredReader

_PIN_INTERVAL_S = 1.0


class Charters:
    def __init__(self, ingest: Ingest, tiered_reader: TieredReader) -> None:
        self._ingest = ingest
        self._tiered_reader = tiered_reader
        self.network = ingest.network
        self.did = ingest.key.did

    def has_charter(self) -> bool:
        """False for a node that has joined a network, and has not yet been sent its charter."""
        with self._ingest.views() as views:
            return views.founded

    def validators_of(self, charter: str) -> ValidatorSet:
        with self._ingest.views() as views:
            return views.validator_set(charter)

    async def in_force(self) -> CharterReport:
        with self._ingest.views() as views:
            charter_id, quorum = views.charter_in_force(), views.active_set.quorum
        charter = await body_of(self._tiered_reader, charter_id, Charter)
        return CharterReport(id=charter_id, network=self.network, quorum=quorum, **dict(charter))

    async def policy(self) -> Policy:
        """The one in force, or the default until the charter has come."""
        return (await self.in_force()).policy if self.has_charter() else Policy()


def require_validator(views: Views, did: str, action: str) -> str:
    """Refuses the action unless this node's key is a validator's. Returns the id of the charter in force."""
    charter_id = views.charter_in_force()
    if not views.is_validator(did):
        raise Forbidden(f"this node is a mirror, and only a validator can {action}. Ask one's operator")
    return charter_id


async def keep_pinned(home: Home, ingest: Ingest, pin: Pin) -> None:
    """Writes each new amendment to `network.json`, so that the pin survives the loss of the store."""
    pinned = known.amendment if (known := read_network(home)) else None
    while True:
        seen = ingest.writer.length
        with ingest.views() as views:
            charter, amendment = pin_of(views)
        if amendment and amendment != pinned and pin.is_reached:
            await asyncio.to_thread(write_network, home, ingest.network, pin=charter, amendment=amendment)
            pinned = amendment
        await ingest.writer.grown_past(seen)
        await asyncio.sleep(_PIN_INTERVAL_S)
