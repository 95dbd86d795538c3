"""Points a home at the network of an invite."""

import shutil

from node.founding import furnish, open_store, read_network, write_network
from node.home import Home, HomeError
from protocol.charter import Charter
from protocol.data import Data
from protocol.invite import Invite
from storage import archive, log


async def join_network(home: Home, invite: Invite) -> None:
    """A network that the home founded is replaced only if nothing was ever published in it."""
    with home.locked():
        furnish(home)
        known = read_network(home)
        if known is None or known.network != invite.network:
            if await _holds_work(home):
                raise HomeError(f"{home.path} holds work of another network. Join with a new --home")
            for folder in (home.store, home.archive):
                shutil.rmtree(folder, ignore_errors=True)
        write_network(home, invite.network, invite.addresses)


async def _holds_work(home: Home) -> bool:
    founding: set[str] = set()
    async with open_store(home) as writer:
        with writer.local.snapshot() as snapshot:
            while lines := log.lines(snapshot, len(founding), 64):
                if any(line.kind not in (Charter.kind, Data.kind) for line in lines):
                    return True
                founding.update(line.id for line in lines)
    # The store may be the part that was lost.
    network = archive.network_of(home.archive) if home.archive.exists() else None
    return network is not None and not founding.issuperset(archive.Archive(home.archive, network).ids())
