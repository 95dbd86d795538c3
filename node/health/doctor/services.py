"""Checks of what the node depends on: the slower tiers, the sandbox, the cluster, the databases and Lean.

A running daemon is asked about its own tiers, because its credentials may differ from this command's.
"""

import asyncio
import os
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

from node.cluster.cluster import Cluster
from node.health import findings
from node.health.doctor.context import CannotCheck, CheckedNode, CheckResult, found, ok, warning
from node.p2p.sync.own_work import was_copied
from protocol.api.status import ClusterStatus
from protocol.text import counted
from storage.errors import TierError
from storage.git.archive import Archive, network_of, size_of
from verify.clients.sources.errors import Unavailable
from verify.clients.sources.service_client import ServiceClient
from verify.clients.sources.sources import Sources
from verify.lean.checker import LEAN_ERRORS, prove, version_of
from verify.sandbox.backends import backend_name
from verify.sandbox.packages import PACKAGES, has_bytecode, installed_versions
from verify.sandbox.session import SandboxError


def git(node: CheckedNode) -> CheckResult | None:
    if node.is_running:
        return _from_status(node, "git")
    path = _own_archive(node)
    if not size_of(path):
        raise CannotCheck("there is no archive yet", "`clawnode run` writes one")
    network = network_of(path)
    fault = Archive(path, network).audit(repair=False) if network else f"nothing can be read from {path}"
    disk_fault = findings.disk(os.statvfs(path))
    return found(findings.tier("git", fault, disk_fault)) or ok(f"the history of {path} can be read")


def s3(node: CheckedNode) -> CheckResult | None:
    if node.is_running:
        return _from_status(node, "s3")
    if (location := node.settings.storage.s3.location) is None:
        return None
    try:
        if network_of(node.home.archive) in location.networks():
            node.copies.append(False)
    except TierError as error:
        return found(findings.tier("s3", str(error)))
    return ok(f"the bucket {location.bucket} can be listed. Writing was not tried")


def remote(node: CheckedNode) -> CheckResult | None:
    if node.is_running:
        return _from_status(node, "remote")
    if (other := node.settings.storage.git.as_remote) is None:
        return None
    if (network := network_of(_own_archive(node))) is None:
        raise CannotCheck(f"there is no archive to compare {other} with", "`clawnode run` writes one")
    try:
        if other.is_in_sync_with(archive := Archive(node.home.archive, network)):
            node.copies.append(other.shares_disk_with(archive))
            return ok(f"{other} is up to date")
    except TierError as error:
        return found(findings.tier("remote", str(error)))
    return warning(f"{other} answers, but differs from the archive", "`clawnode run` pushes to it")


def copies(node: CheckedNode) -> CheckResult:
    """It follows the checks of the bucket and the remote."""
    if not node.has_status:
        if node.settings_error or not node.has_readable_store:
            raise CannotCheck("neither the daemon nor its store can be asked", "Ask again when the node runs")
        with node.stopped_store() as (txn, network, did):
            peers_hold_it = was_copied(txn, network, did)
        if fault := found(findings.copies(node.home, node.copies, peers_hold_it=peers_hold_it)):
            return fault
    return ok("a bucket, a remote or a peer holds this node's work")


def _own_archive(node: CheckedNode) -> Path:
    """libgit2 refuses another user's repository, which would look like damage."""
    path = node.home.archive
    if path.exists() and path.stat().st_uid != os.geteuid():
        raise CannotCheck(f"{path} belongs to another user", "Run this as the user that the node runs as")
    return path


def _from_status(node: CheckedNode, name: str) -> CheckResult | None:
    if (tier := node.status.tiers.get(name)) is None:
        return None
    return ok(f"it has yet to take {tier.behind:,} record(s)" if tier.behind else "it has taken every record")


def sandbox(node: CheckedNode) -> CheckResult:
    # A daemon may be confined in ways that this process is not, so its own test comes first.
    backend = cause = None
    if node.is_running:
        backend, cause = node.status.sandbox.backend, node.status.sandbox.trouble
    where = "in the daemon"
    if not (backend or cause):
        where = "in this command"
        try:
            backend = backend_name(node.settings.sandbox.backend)
        except SandboxError as error:
            cause = str(error)
    if fault := found(findings.sandbox(cause, node.settings)):
        # A mirror is well without a sandbox, though its operator may want one.
        return replace(fault, finding=None) if node.is_running else fault
    return _packages() or ok(f"the {backend} sandbox passed its self-test {where}")


def _packages() -> CheckResult | None:
    if missing := [name for name in PACKAGES if name not in installed_versions()]:
        return warning(
            f"the sandbox works, but lacks {', '.join(missing)}",
            "Install clawnode again with its dependencies. Until then, papers that need them stay unchecked",
        )
    if not has_bytecode():
        return warning(
            "the sandbox works, but its packages have no bytecode, so each run spends seconds compiling them",
            f"Run `{sys.executable} -m compileall -q {sysconfig.get_path('platlib')}`",
        )
    return None


def cluster(node: CheckedNode) -> CheckResult | None:
    if node.is_running:
        status = node.status.cluster
    else:
        settings = node.settings.sandbox
        status = asyncio.run(_try_cluster(Cluster(node.home, settings))) if settings.cluster else None
    if status is None:
        return None
    if fault := found(findings.cluster(status)):
        return fault
    if not status.workers:
        raise CannotCheck("its workers have not been tested yet", "Ask again in a moment")
    if node.settings.sandbox.cluster and not node.settings.sandbox.uses_tls:
        return warning(
            "it works, but has no TLS, so any user of this machine can run code on it and forge its verdicts",
            "Start the scheduler and its workers with TLS, and give sandbox.cluster a tls:// address",
        )
    return ok(f"{counted(status.workers, 'worker')} passed the sandbox's self-test")


async def _try_cluster(tried: Cluster) -> ClusterStatus:
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(tried.run())
        await tried.until_known()
        running.cancel()
        return tried.status()


def sources(node: CheckedNode) -> CheckResult | None:
    """Asks each database that is turned on for one record, bypassing the cache."""
    errors = asyncio.run(_ask_all(Sources(node.settings.sources, node.home.lookups)))
    if not errors:
        return None
    if not any(errors.values()):
        return ok(f"all {len(errors)} that are turned on answer this command")
    return warning(
        "; ".join(f"{name}: {cause}" for name, cause in errors.items() if cause),
        "Check the connection, and that source's url and api_key. Until then, what it holds stays unchecked",
    )


async def _ask_all(databases: Sources) -> dict[str, str | None]:
    clients = {name: client for name, client in databases.clients.items() if not client.disabled_reason}
    try:
        return dict(zip(clients, await asyncio.gather(*map(_error_of, clients.values())), strict=True))
    finally:
        await databases.close()


async def _error_of(client: ServiceClient) -> str | None:
    adapter = client.adapter
    try:
        await adapter.get(adapter.canonical_id(adapter.example) or adapter.example)
    except Unavailable as error:
        return str(error)
    return None


def lean(node: CheckedNode) -> CheckResult | None:
    """Lean is optional, so there is no result if it is neither installed nor named in the settings."""
    settings = node.settings
    if not settings.lean.program or not (settings.lean.model_fields_set or version_of(settings.lean)):
        return None
    remedy = "Check lean.program and lean.project. Until then, proofs stay unchecked"
    try:
        proof = prove("theorem two : 1 + 1 = 2 := rfl", settings.lean, settings.sandbox.backend)
    except LEAN_ERRORS as error:
        return warning(str(error), remedy)
    if proof.verdict == "proved":
        return ok(f"Lean {proof.lean_version} proves a theorem in the sandbox")
    return warning(proof.reason, remedy)
