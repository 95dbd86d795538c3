"""Rebuilds a stopped node's store, or fills a new home, from the backups that its operator names."""

import contextlib
import itertools
import logging
import os
import time
from collections.abc import Callable, Sequence
from functools import partial

from node.base.home import DAMAGED_STORE, Home, HomeError
from node.base.home_files import init_home, merge_network, read_network, write_network
from node.base.settings import Settings, load_settings
from node.governance.bootstrap import is_unused, leave_unused_network
from node.recovery.backups import (
    Backup,
    name_of,
    open_backup,
    open_damaged_stores,
    open_own_remote,
    own_tiers,
)
from node.recovery.key_backup import KeyRestored
from node.recovery.private.restoring import PrivateReport, Restorer, block_lists
from node.recovery.private.sources import Snapshots
from node.recovery.record_import import RecordImport, RecoveryReport
from node.store import reindex
from node.store.ingest import Ingest
from node.store.opening import open_store
from protocol.invite import is_invite
from storage import log, schema
from storage.errors import StoreDamaged, TierError
from storage.git import archive
from storage.local import Batch, Local
from storage.memory import MemoryCache
from storage.page_check import can_be_read

logger = logging.getLogger(__name__)

_SLICE_ENTRIES = 1024


async def recover(
    home: Home, given: Sequence[str], network: str | None, progress: Callable[[str, RecoveryReport], None]
) -> RecoveryReport:
    """The caller holds the home's lock. Nothing is changed unless a backup holds the home's network."""
    settings, backups, unread = load_settings(home), dict[str, Backup](), dict[str, str]()
    async with contextlib.AsyncExitStack() as stack:
        for one in map(partial(_without_own_store, home), given):
            try:
                backups[name_of(one)] = backup = await open_backup(stack, one, settings)
                if backup.store:
                    backups[f"{name_of(one)}, its store"] = backup.store
            except TierError as error:
                unread[name_of(one)] = str(error)
        if not backups:
            raise HomeError("; ".join(f"{name}: {cause}" for name, cause in unread.items()))
        network = await _choose_network(home, backups, network)
        other_networks = [name for name, backup in backups.items() if network not in backup.networks]
        backups = {name: backup for name, backup in backups.items() if name not in other_networks}
        set_aside_if_damaged(home)
        backups |= await open_damaged_stores(stack, home, settings)
        writer = await stack.enter_async_context(open_store(home))
        if (stored := log.network_of(writer.local)) not in (None, network):
            raise HomeError(f"{home.store} holds the network {stored}. Recover into a new --home")
        ingest = Ingest(writer, MemoryCache(0), network, key := init_home(home))
        write_network(home, network)
        for invite in filter(None, (one.invite for one in backups.values())):
            merge_network(home, invite)
        copies = {name: backup.copy_of(network) for name, backup in backups.items()}
        snapshots = Snapshots(stack, key)
        restorer = Restorer(home, snapshots)
        snapshots.search(copies)
        snapshots.unasked |= {name: one.private_error for name, one in backups.items() if one.private_error}
        restorer.restore_settings()
        with contextlib.suppress(HomeError):
            settings = load_settings(home)
        await _search_own_tiers(stack, home, settings, network, snapshots, {*copies, *other_networks}, unread)
        tiers = list(own_tiers(home, settings, network).values())
        await reindex.bring_up_to_date(ingest, tiers)
        blocked = [KeyRestored.read(home).blocked, *block_lists(snapshots)]
        report = await RecordImport(ingest, progress).run(copies, tiers, blocked)
        report.unread |= unread | dict.fromkeys(other_networks, f"it holds nothing of the network {network}")
        report.private = await restorer.restore_all(ingest)
        return report


async def restore_from_archive(home: Home) -> PrivateReport | None:
    """For a key that has come back to a home with records. The caller holds the home's lock."""
    if (network := archive.network_of(home.archive)) is None:
        return None
    async with contextlib.AsyncExitStack() as stack:
        snapshots = Snapshots(stack, key := init_home(home))
        snapshots.search({str(home.archive): archive.Archive(home.archive, network)})
        if not snapshots.newest_first():
            return None
        set_aside_if_damaged(home)
        writer = await stack.enter_async_context(open_store(home))
        return await Restorer(home, snapshots).restore_all(Ingest(writer, MemoryCache(0), network, key))


async def _search_own_tiers(
    stack: contextlib.AsyncExitStack,
    home: Home,
    settings: Settings,
    network: str,
    snapshots: Snapshots,
    asked: set[str],
    unread: dict[str, str],
) -> None:
    """They may have a later revocation than the sources that the operator named."""
    tiers, url = own_tiers(home, settings, network), settings.storage.git.remote
    snapshots.search({name: one for name, one in tiers.items() if name not in asked})
    if url and name_of(url) in unread:
        snapshots.unasked[name_of(url)] = unread[name_of(url)]
    elif url and name_of(url) not in asked:
        try:
            snapshots.search(await open_own_remote(stack, settings, network))
        except TierError as error:
            snapshots.unasked[name_of(url)] = str(error)


def _without_own_store(home: Home, given: str) -> str:
    """The home's own store is about to be written, and cannot be open as a source too."""
    is_home = not is_invite(given) and os.path.realpath(os.path.expanduser(given)) == os.path.realpath(
        home.path
    )
    return str(home.archive) if is_home else given


async def _choose_network(home: Home, backups: dict[str, Backup], asked: str | None) -> str:
    offered = sorted({network for backup in backups.values() for network in backup.networks})
    if not offered:
        raise HomeError(f"{', '.join(backups)} holds no records")
    matches = [network for network in offered if network.startswith((asked or "").strip().lower())]
    if not matches:
        raise HomeError(f"the source holds nothing of the network {asked}, only {', '.join(offered)}")
    known = read_network(home)
    own = known.network if known else archive.network_of(home.archive)
    # One `run` in an empty home founds a network, and may copy it into the very bucket that is named.
    others = [one for one in matches if one != own]
    if own in matches and (not others or home.key_backup_mark.exists() or not await is_unused(home)):
        return own
    if own and not await is_unused(home):
        raise HomeError(
            f"{home.path} belongs to the network {own}. To recover {', '.join(matches)}, use a new --home"
        )
    if len(others) > 1:
        raise HomeError(f"there are several networks. Choose one with --network: {', '.join(others)}")
    await leave_unused_network(home)
    return others[0]


def set_aside_if_damaged(home: Home) -> None:
    """Moves a damaged store away. Damage to records or views alone is repaired in place instead."""
    if not (home.store / "data.mdb").exists():
        return
    try:
        if not can_be_read(home.store):
            raise StoreDamaged("LMDB cannot read all of it")
        with contextlib.closing(Local(home.store)) as local:
            _check_structure(local)
    except StoreDamaged as error:
        aside = home.store.rename(home.path / f"{DAMAGED_STORE}{time.time_ns()}")
        logger.warning("the store is damaged (%s), and is kept as %s until you delete it", error.cause, aside)


def _check_structure(local: Local) -> None:
    with local.read() as txn:
        rows = [txn.record_keys(), schema.whole_space("state").keys(txn), schema.whole_space("log").keys(txn)]
        for _ in itertools.chain(*rows):
            pass
        length = log.head(txn).length
        for start in range(0, length, _SLICE_ENTRIES):
            end = min(length, start + _SLICE_ENTRIES)
            if not log.is_chained(txn, start, log.entries(txn, start, end - start), end):
                raise StoreDamaged(f"its log is broken after record {start}")
        try:
            for _ in schema.whole_space("views").keys(txn):
                pass
        except StoreDamaged:
            reindex.mark_stale(batch := Batch(txn))
            local.commit(batch)
