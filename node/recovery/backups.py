"""Opens a backup of a network's records: a bucket, a git repository, an export file, a store or a peer."""

import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from node.base.home import Home
from node.base.settings import Settings
from node.p2p.recovery_client import connect_for_recovery
from protocol.errors import Invalid
from protocol.invite import Invite, is_invite, read_invite
from storage.bucket import Bucket
from storage.errors import StoreError, TierError
from storage.export import ExportFile
from storage.git import archive
from storage.git.remote import Remote
from storage.old_store import opened_store
from storage.private import branches
from storage.tier import Copy, network_in

_KINDS = "A source is `s3`, a git path or URL, an export file, a store's folder, or an invite"


@dataclass(frozen=True)
class Backup:
    # A bucket may hold several.
    networks: list[str]
    # Gives the records of one of those networks.
    copy_of: Callable[[str], Copy]
    # If the backup is an invite: its peers and its pin become the home's.
    invite: Invite | None = None
    # If it is a home's archive: that home's store, which may be ahead of it.
    store: "Backup | None" = None
    # Why a remote gave its records, and not its private state.
    private_error: str | None = None


def name_of(given: str) -> str:
    """Names a backup in a message: briefly, and without a URL's password."""
    return f"the invite {given.strip()[:9]}…{given.strip()[-6:]}" if is_invite(given) else str(Remote(given))


async def open_backup(stack: contextlib.AsyncExitStack, given: str, settings: Settings) -> Backup:
    """Raises TierError with the cause. The backup stays open as long as the stack does."""
    try:
        if is_invite(given):
            invite = read_invite(given)
            peers = await stack.enter_async_context(connect_for_recovery(invite))
            return Backup([invite.network], lambda _: peers, invite)
        if given.lower() == "s3":
            if (location := settings.storage.s3.location) is None:
                raise TierError("no bucket is configured. Set storage.s3.bucket in config.toml")
            return Backup(location.networks(), partial(Bucket, location))
        path = Path(given).expanduser()
        if "://" in given or (":" in given and not path.exists()):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "clone.git")
            (remote := settings.storage.git.remote_at(given)).clone(path)
            try:
                remote.fetch(path, [f"refs/heads/{branches.PREFIX}*"])
            except TierError as error:
                return replace(_open_path(stack, path), private_error=str(error))
        return _open_path(stack, path)
    except (Invalid, StoreError, OSError) as error:
        raise TierError(str(error)) from None


def _open_path(stack: contextlib.AsyncExitStack, path: Path) -> Backup:
    if not path.exists():
        raise TierError(f"it does not exist. {_KINDS}")
    if path.is_file() and path.name != "data.mdb":
        file = ExportFile(path)
        return _of_one_network(file.network(), file)
    for repository in (path, path / ".git", Home(path).archive):
        if (repository / "objects").is_dir():
            network = archive.network_of(repository)
            found = _of_one_network(network, archive.Archive(repository, network or ""))
            if repository == Home(path).archive:
                with contextlib.suppress(TierError, StoreError, OSError):
                    return replace(found, store=_open_path(stack, Home(path).store))
            return found
    for store in (path, Home(path).store, *([path.parent] if path.is_file() else [])):
        if (file_of_store := store / "data.mdb").is_file() and file_of_store.stat().st_size:
            old = stack.enter_context(opened_store(store))
            return _of_one_network(network_in(old), old)
    raise TierError(f"it is not a git repository. {_KINDS}")


def _of_one_network(network: str | None, copy: Copy) -> Backup:
    if network is None:
        raise TierError(f"it holds no records. {_KINDS}")
    return Backup([network], lambda _: copy)


def own_tiers(home: Home, settings: Settings, network: str) -> dict[str, Copy]:
    tiers: dict[str, Copy] = {}
    if home.archive.exists():
        tiers[str(home.archive)] = archive.Archive(home.archive, network)
    if location := settings.storage.s3.location:
        tiers["s3"] = Bucket(location, network)
    return tiers


async def open_own_remote(
    stack: contextlib.AsyncExitStack, settings: Settings, network: str
) -> dict[str, Copy]:
    """Raises TierError with the cause."""
    if (url := settings.storage.git.remote) is None:
        return {}
    if (backup := await open_backup(stack, url, settings)).private_error:
        raise TierError(backup.private_error)
    return {name_of(url): backup.copy_of(network)} if network in backup.networks else {}


async def open_damaged_stores(
    stack: contextlib.AsyncExitStack, home: Home, settings: Settings
) -> dict[str, Backup]:
    """A store that was set aside as damaged may hold records that had reached no other tier."""
    backups = {}
    for path in map(str, home.damaged_stores()):
        with contextlib.suppress(TierError):
            backups[path] = await open_backup(stack, path, settings)
    return backups
