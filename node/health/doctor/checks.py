"""The list of checks. To add one, write a function that takes a `CheckedNode`, and list it here.

A running daemon's findings are shown as it gives them. A check runs only if there is none under its name.
"""

from collections.abc import Callable, Iterator

from node.base.home import Home
from node.health.doctor import home, models, network, services
from node.health.doctor.context import (
    CannotCheck,
    CheckedNode,
    CheckResult,
    FetchStatus,
    failed,
    result_of,
    unchecked,
)
from storage.errors import StoreDamaged

# A check gives None where it does not apply, as for a tier that is not configured.
CHECKS: dict[str, Callable[[CheckedNode], CheckResult | None]] = {
    "settings": home.settings,
    "key": home.key,
    "secrets": home.secrets,
    "backup": home.backup,
    "owner": home.owner,
    "network": home.network,
    "daemon": network.daemon,
    "http": network.http,
    "p2p": network.p2p,
    "disk": home.disk,
    "quota": home.quota,
    "store": home.store,
    "git": services.git,
    "s3": services.s3,
    "remote": services.remote,
    "copies": services.copies,
    "sandbox": services.sandbox,
    "cluster": services.cluster,
    "sources": services.sources,
    "lean": services.lean,
    "judges": models.judges,
    "model": models.model,
    "peers": network.peers,
    "charter": network.charter,
    "quorum": network.quorum,
    "ledger": network.ledger,
}


def run_checks(checked: Home, fetch_status: FetchStatus) -> Iterator[tuple[str, CheckResult]]:
    node = CheckedNode(checked, fetch_status)
    for name, check in CHECKS.items():
        if reported := node.reported(name):
            yield from ((name, result_of(one)) for one in reported)
            continue
        try:
            result = check(node)
        except CannotCheck as reason:
            result = reason.result
        except StoreDamaged as error:
            result = failed(f"the store is damaged: {error.cause}", "Run `clawnode scrub --repair`")
        except PermissionError as error:
            result = unchecked(str(error), "Run this as the user that the node runs as")
        except Exception as error:
            # A check that crashes shows nothing about the node, and must not stop the other checks.
            result = unchecked(f"the check itself broke: {error!r}", "Mend what else fails, and ask again")
        if result:
            yield name, result
