"""What can be wrong with a node. Each function takes facts, and gives a finding or None.

The daemon calls them in `monitor`. For a stopped node, `doctor` calls them with what it can read itself.
"""

import contextlib
import os
import shlex
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from node.base.home import Home, HomeError
from node.base.home_files import read_key
from node.base.settings import Settings
from node.governance.key_watch import KeyInUse
from node.health.verdict import Finding
from node.p2p.sync.confirmations import PassedOver
from protocol.api.status import ClusterStatus
from protocol.quorum import ValidatorSet
from protocol.text import counted
from storage.scrub import ScrubPass

MB = 2**20
_LOW_DISK_BYTES = 1024 * MB
# A node turns new work away at about these, to keep the rest for the ledger.
_FULL_DISK_BYTES = 34 * MB
_FULL_QUOTA_SHARE = 0.9
_LOW_QUOTA_SHARE = 0.75
# Nothing tries a failed write again, so it is not known for longer than this whether the fault lasts.
_FAILED_WRITE_S = 20
_STALLED_S = 20
_MAX_NAMED = 4

_NO_STRANGERS = ", so strangers' records are turned away"
_FREE_SPACE = "Free some space, or move the home to a larger disk"
_RAISE_QUOTA = "Raise storage.quota_mb, and restart the node"
_CONNECT = "Check that a peer is up and can be reached, or add an address to p2p.peers"
_OTHER_DISK = (
    "Set storage.git.remote or storage.s3 to a place on another machine, or `clawnode invite` a peer"
)
_TIERS = {
    "git": (
        "the git archive in the home",
        "Check that archive.git can be written. If it is damaged, run `clawnode scrub --repair`",
    ),
    "s3": ("the S3 bucket", "Check storage.s3, that the bucket exists, and the AWS credentials"),
    "remote": (
        "the git remote",
        "Check storage.git.remote, that the repository exists, and its token, or its ssh_key and known_hosts",
    ),
}


def key_file(home: Home, running_as: str | None = None) -> Finding | None:
    try:
        if running_as in (None, read_key(home).did):
            return None
        cause = f"{home.key} holds another key than the one that the node runs with"
    except HomeError as error:
        cause = str(error) if home.key.exists() else f"{home.key} is missing"
    except OSError as error:
        if running_as is None:
            raise
        cause = str(error)
    message, remedy = "the node would not start with its key", "Put it back with `clawnode key restore FILE`"
    return Finding("failing", "key-unreadable", message, remedy, cause)


def secret_files(home: Home, settings: Settings | None) -> list[Path]:
    """The key, the operator's token, the cluster's key, and the settings if they hold a git token."""
    paths = [home.key, home.operator_token, *(settings.sandbox.tls_files(home)[2:] if settings else ())]
    if settings and (remote := settings.storage.git.as_remote):
        secret = remote.token or (remote.url != str(remote) and remote.url)
        with contextlib.suppress(FileNotFoundError):
            if secret and secret in home.config.read_text(encoding="utf-8-sig"):
                paths.append(home.config)
    return [path for path in paths if path.exists()]


def secrets(paths: Iterable[Path]) -> Finding | None:
    exposed = []
    for path in paths:
        with contextlib.suppress(OSError):
            exposed += [path] if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) else []
    if not exposed:
        return None
    message = f"other users have rights to {' and '.join(path.name for path in exposed)}"
    command = shlex.join(["chmod", "600", *map(str, exposed)])
    return Finding("failing", "secrets-exposed", message, f"Run `{command}`")


def key_backup(home: Home, did: str) -> Finding | None:
    with contextlib.suppress(OSError):
        if home.key_backup_mark.read_bytes().strip() == did.encode():
            return None
    return Finding(
        "warning",
        "no-key-backup",
        "no backup of this node's key is known, and nothing else restores the key",
        "Run `clawnode key export FILE`, and keep that file on another machine",
    )


def waiting_tokens(count: int) -> Finding | None:
    if not count:
        return None
    message = (
        f"{counted(count, 'token')} from before a recovery may have been revoked since, and so cannot be used"
    )
    remedy = "Revoke those in `clawnode agent list` that must not work, and run `clawnode agent confirm`"
    return Finding("warning", "tokens-waiting", message, remedy)


def unrecovered_state(tiers: Sequence[str]) -> Finding | None:
    if not tiers:
        return None
    message = (
        f"there is private state that this node lacks in {' and '.join(_TIERS[one][0] for one in tiers)}"
    )
    remedy = "Stop the node, and run `clawnode recover --from SOURCE` with that tier as the source"
    return Finding("warning", "state-not-recovered", message, remedy)


def copies(home: Home, on_own_disk: Collection[bool], *, peers_hold_it: bool) -> Finding | None:
    """`on_own_disk` has an entry for each bucket or remote that answers, and holds the records."""
    if not all(on_own_disk):
        return None
    if peers_hold_it:
        return _unshared_work(home)
    if on_own_disk:
        message = "the git remote is a folder on the home's own disk, so one dead disk would take both"
        return Finding("warning", "copy-on-same-disk", message, _OTHER_DISK)
    message = (
        "no bucket, remote or peer is known to hold all of this node's work, so a dead disk could lose it"
    )
    return Finding("warning", "no-copy-elsewhere", message, _OTHER_DISK)


def _unshared_work(home: Home) -> Finding | None:
    """Tokens and settings are private too, but the key backup has those."""
    folders = (home.tasks, home.skills, home.canvases)
    if not (home.laboratory.exists() or any(any(folder.glob("*")) for folder in folders)):
        return None
    return Finding(
        "warning",
        "private-state-on-one-disk",
        "peers hold the records, but never this node's own tasks, canvases, imported Skills or agents' runs",
        "Set storage.git.remote or storage.s3 to a place on another machine",
    )


def free_bytes(space: os.statvfs_result) -> int:
    return space.f_bavail * space.f_frsize


def disk(space: os.statvfs_result, *, refuses_strangers: bool = False) -> Finding | None:
    free, left = free_bytes(space), f"{free_bytes(space) // MB:,} MB free"
    if space.f_flag & os.ST_RDONLY:
        remedy = "Look for the cause in the system's log, and mount the disk for writing"
        return Finding("failing", "disk-read-only", "the home's disk is read-only", remedy)
    if free < _FULL_DISK_BYTES:
        return Finding(
            "failing", "disk-full", "the disk is full, so new work is turned away", _FREE_SPACE, left
        )
    if space.f_files and not space.f_favail:
        return Finding("failing", "disk-full", "the disk is full, as it has no inode left", _FREE_SPACE, left)
    if refuses_strangers or free < _LOW_DISK_BYTES:
        message = "the disk is nearly full" + _NO_STRANGERS * refuses_strangers
        return Finding("warning", "disk-low", message, _FREE_SPACE, left)
    return None


def quota(
    used: int, limit: int | None, *, has_refused: bool = False, refuses_strangers: bool = False
) -> Finding | None:
    """`has_refused` says that the last new work did not fit in the quota."""
    if not limit:
        return None
    share = f"{used / MB:,.1f} of the quota's {limit // MB:,} MB are used"
    if has_refused or used > _FULL_QUOTA_SHARE * limit:
        return Finding("failing", "quota-full", f"{share}, so new work is turned away", _RAISE_QUOTA)
    if refuses_strangers or used > _LOW_QUOTA_SHARE * limit:
        return Finding("warning", "quota-low", share + _NO_STRANGERS * refuses_strangers, _RAISE_QUOTA)
    return None


def _unless_the_disk(remedy: str, cause: str, disk_fault: Finding | None) -> str:
    """Whatever writes to a full disk fails, and is mended with it."""
    if disk_fault and disk_fault.state == "failing":
        return disk_fault.remedy
    return _FREE_SPACE if "No space left" in cause or "Disk quota exceeded" in cause else remedy


def writes(ago_s: float, cause: str, disk_fault: Finding | None) -> Finding | None:
    if ago_s > _FAILED_WRITE_S:
        return None
    remedy = _unless_the_disk("Check the disk, and the limits that the node runs under", cause, disk_fault)
    return Finding("failing", "writes-failing", "the last write to the store failed", remedy, cause)


def damage(passes: Collection[ScrubPass]) -> Finding | None:
    """A scrub that has ended replaces what earlier ones found."""
    ended = [one for one in passes if one.finished and one.total]
    latest = sorted(ended, key=lambda one: one.finished or 0)[-1:]
    under_way = [one for one in passes if not one.finished and one.repair]
    if not (faults := max((one.found - one.repaired for one in latest + under_way), default=0)):
        return None
    message = f"a scrub found {counted(faults, 'fault')} that it did not repair"
    return Finding("failing", "damage-found", message, "Run `clawnode scrub --repair`")


def tier(
    name: str, error: str | None, disk_fault: Finding | None = None, *, is_slow: bool = False
) -> Finding | None:
    if not error:
        return None
    what, remedy = _TIERS[name]
    if is_slow:
        remedy = "If this lasts, check the machine that holds it, and the way there"
        return Finding("warning", f"{name}-slow", f"{what} has yet to answer", remedy, error)
    if name == "git":
        remedy = _unless_the_disk(remedy, error, disk_fault)
    return Finding("failing", f"{name}-failing", f"{what} fails", remedy, error)


def tasks(errors: Mapping[str, str], disk_fault: Finding | None) -> Finding | None:
    if not errors:
        return None
    cause = "; ".join(f"{task}: {error}" for task, error in errors.items())
    remedy = _unless_the_disk(
        "Mend the cause, which the log has. The task restarts by itself", cause, disk_fault
    )
    return Finding("failing", "task-failing", "a background task keeps failing", remedy, cause)


def sandbox(error: str | None, settings: Settings) -> Finding | None:
    if not error:
        return None
    if settings.sandbox.cluster:
        effect = "checks no draft's code, proof or private task, and proposes no update"
    else:
        effect = "runs no paper's code, and neither proposes updates nor reviews them"
    return Finding(
        "failing" if settings.sandbox.backend in ("embedded", "docker") else "warning",
        "no-sandbox",
        f"this node has no sandbox, so it {effect}",
        "Check sandbox.backend. Start Docker, or use a Linux on which the embedded sandbox works",
        error,
    )


def cluster(status: ClusterStatus) -> Finding | None:
    if not status.trouble:
        return None
    mend = "Each worker needs this node's versions of clawnode and Python, and a sandbox that works"
    if status.workers:
        message = f"the cluster has {counted(status.unfit, 'worker')} that cannot be given runs"
        return Finding("warning", "worker-unfit", message, mend, status.trouble)
    message = "the cluster can run nothing, so this node abstains on updates and on papers with code"
    start = "Check sandbox.cluster and its TLS files, and that the scheduler and a worker are running"
    return Finding("failing", "cluster-failing", message, mend if status.unfit else start, status.trouble)


def listening(error: str | None) -> Finding | None:
    if not error:
        return None
    remedy = "Set p2p.port or p2p.host, and restart the node"
    return Finding("failing", "not-listening", "this node is not listening for peers", remedy, error)


def peers(connected: int, error: str | None, *, is_only_validator: bool) -> Finding | None:
    if connected or is_only_validator:
        return None
    return Finding("failing", "no-peers", "no peer is connected", _CONNECT, error)


def silent_peers(silent: Sequence[str]) -> Finding | None:
    if not silent:
        return None
    message = f"{counted(len(silent), 'connected peer')} stopped answering: {_some(silent)}"
    remedy = "Check the network between the machines, and that the peer's node is not frozen"
    return Finding("warning", "peer-silent", message, remedy)


def sync(errors: Mapping[str, str]) -> Finding | None:
    """Takes the errors of validators and given peers only, as any stranger can make its own sync fail."""
    if not errors:
        return None
    message, remedy = f"this node cannot sync with {_some([*errors])}", "`clawnode peers` shows each cause"
    return Finding("warning", "sync-failing", message, remedy, next(iter(errors.values())))


def charter(*, has_arrived: bool, has_peers: bool, pin_error: str | None) -> Finding | None:
    remedy = "If this lasts, `clawnode peers` shows each peer's trouble" if has_peers else _CONNECT
    if not has_arrived:
        message = "the network's charter has not arrived"
        return Finding("warning" if has_peers else "failing", "no-charter", message, remedy)
    return Finding("warning", "pin-not-reached", pin_error, remedy) if pin_error else None


def founding(wait: tuple[str, str] | None) -> Finding | None:
    return Finding("warning", "founding", *wait) if wait else None


def quorum(validators: ValidatorSet, unheard: Sequence[str], *, is_certain: bool) -> Finding | None:
    """It is not certain while a peer does not say which validators it hears."""
    if not unheard:
        return None
    total = len(validators.validators)
    count = f"{total - len(unheard)} of {total} validator(s) can be heard, and it takes {validators.quorum}"
    remedy = f"Start or connect {_some(unheard)}"
    if total - len(unheard) >= validators.quorum:
        return Finding("warning", "validator-unheard", count, remedy) if is_certain else None
    if not is_certain:
        message = f"{count}. The others may be behind a peer that does not say whom it hears"
        return Finding("warning", "quorum-unknown", message, f"If nothing is being promoted: {remedy}")
    remedy += '. If they are gone for good, see "If the quorum is lost" in docs/governing.md'
    return Finding("failing", "no-quorum", f"the quorum is lost, so nothing is sealed: {count}", remedy)


def halted(height: int, reason: str | None) -> Finding | None:
    if not reason:
        return None
    message = f"the ledger has stopped at height {height}: {reason}"
    remedy = (
        'If it says "upgrade needed", upgrade clawnode. Otherwise found a new network: see docs/governing.md'
    )
    return Finding("failing", "ledger-halted", message, remedy)


def passed_over(work: PassedOver | None) -> Finding | None:
    return Finding("warning", "passed-over", work.message, work.remedy) if work else None


def key_in_use(found: KeyInUse | None) -> Finding | None:
    return Finding("failing", "key-in-use-elsewhere", found.message, found.remedy) if found else None


def held_votes(reason: str | None) -> Finding | None:
    if not reason:
        return None
    return Finding(
        "warning", "votes-held", reason, "Start or connect the other nodes, and it votes again by itself"
    )


def stalled(height: int, waited_s: float) -> Finding | None:
    if waited_s < _STALLED_S:
        return None
    message = f"height {height + 1} of the ledger has work, and has been undecided for {waited_s:.0f} s"
    remedy = "`clawnode status` names the validators that it waits for. Ask them to run `clawnode doctor`"
    return Finding("warning", "ledger-stalled", message, remedy)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
