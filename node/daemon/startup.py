"""Works out which network a home belongs to, and makes its store ready to serve."""

import contextlib
import logging
from functools import partial

from node.base.clock import now_ms
from node.base.home import Home, HomeError
from node.base.home_files import read_network, write_network
from node.base.settings import Settings
from node.governance import double_sign_guard
from node.governance.bootstrap import first_records
from node.recovery.backups import open_damaged_stores, own_tiers
from node.recovery.key_backup import KeyRestored
from node.recovery.private.restoring import Restorer, block_lists
from node.recovery.private.sources import Snapshots
from node.recovery.record_import import RecordImport
from node.store import blocking, reindex
from node.store.indexes.indexer import Indexer
from node.store.ingest import Ingest
from protocol.identity import Key
from protocol.invite import Invite
from storage import log, schema
from storage.git import archive
from storage.local import Batch
from storage.memory import MemoryCache
from storage.tier import Copy
from storage.writer import Writer

logger = logging.getLogger(__name__)

_SLICE_ENTRIES = 4096


async def prepare_store(home: Home, settings: Settings, writer: Writer, key: Key) -> Invite:
    with writer.local.read() as txn:
        interrupted = schema.REBUILDING.is_set(txn)
        owner = schema.OWNER.get(txn)
    stored, known = log.network_of(writer.local), read_network(home)
    if network := _network_of(home, stored, known):
        ingest, tiers = Ingest(writer, MemoryCache(0), network, key), own_tiers(home, settings, network)
        await reindex.bring_up_to_date(ingest, list(tiers.values()))
        if interrupted or not stored:
            await _rebuild(home, settings, ingest, tiers)
        if not writer.length and not (known and known.addresses) and not settings.p2p.peers:
            logger.error("this node has no records and knows no peer. Stop it, and run `clawnode recover`")
    else:
        records = first_records(key, [key.did])
        network = records[0].id
        await Ingest(writer, MemoryCache(0), network, key).submit(records)
        logger.info("founded the network %s, with this node as its only validator", network)
    if home.key_restored.exists():
        blocked = KeyRestored.read(home).blocked
        await writer.write(lambda batch: blocking.add(batch, blocked.ids, blocked.authors))
    if owner != key.did:
        if owner:
            logger.warning("this store was %s's, and %s now holds another key", owner, home.key)
        await _adopt(writer, network, key, was_anothers=owner is not None)
    return known or write_network(home, network)


def _network_of(home: Home, stored: str | None, known: Invite | None) -> str | None:
    # A usual start has no need to load libgit2 into the daemon.
    is_own = stored is not None and archive.is_labelled(home.archive, stored)
    archived = stored if is_own else archive.network_of(home.archive)
    found = {home.network: known and known.network, home.store: stored, home.archive: archived}
    networks = {network for network in found.values() if network}
    if len(networks) > 1:
        places = ", ".join(f"{path.name} to {network}" for path, network in found.items() if network)
        raise HomeError(
            f"the parts of {home.path} belong to different networks: {places}. Move the stray one away"
        )
    if not networks and archive.size_of(home.archive):
        raise HomeError(f"nothing can be read from {home.archive}. Move it away, and run `clawnode recover`")
    return next(iter(networks), None)


async def _rebuild(home: Home, settings: Settings, ingest: Ingest, tiers: dict[str, Copy]) -> None:
    await ingest.writer.write(schema.REBUILDING.set)
    async with contextlib.AsyncExitStack() as stack:
        for name, store in (await open_damaged_stores(stack, home, settings)).items():
            tiers[name] = store.copy_of(ingest.network)
        if tiers:
            logger.warning("the store is empty, so it is being rebuilt from %s", " and ".join(tiers))
        snapshots = Snapshots(stack, ingest.key)
        snapshots.search(tiers)
        report = await RecordImport(ingest).run(tiers, blocked=block_lists(snapshots))
        await Restorer(home, snapshots).restore_rows(ingest.writer)
    if tiers:
        logger.warning(
            "restored %d records; %d are damaged, %d missing and %d not admitted",
            *(report.restored, len(report.damaged), len(report.missing), len(report.unadmitted)),
        )
    for name, cause in report.unread.items():
        logger.warning("%s could not be read whole: %s", name, cause)
    await ingest.writer.write(schema.REBUILDING.delete)


async def _adopt(writer: Writer, network: str, key: Key, *, was_anothers: bool) -> None:
    """The key may have been put back after the records were, and what this node owes depends on it."""

    def refresh(entries: list[log.LogEntry], batch: Batch) -> None:
        Indexer(batch, network, key.did, now_ms()).refresh([entry.id for entry in entries])

    def begin(batch: Batch) -> None:
        # Until the end it is nobody's, so an interrupted start does this again under either key.
        schema.OWNER.delete(batch)
        if was_anothers:
            double_sign_guard.impose(batch)

    await writer.write(begin)
    for entries in log.in_slices(writer.local, _SLICE_ENTRIES):
        await writer.write(partial(refresh, entries))
    await writer.write(lambda batch: schema.OWNER.put(batch, key.did))
