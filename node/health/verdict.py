"""The one verdict on a node's health, which `status`, `doctor`, the page, the metrics and the log show."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from protocol.api.status import Health, HealthFinding

# Every code, under the check of `clawnode doctor` that reports it. docs/running.md explains each.
CODES = {
    "key": ("key-unreadable",),
    "secrets": ("secrets-exposed",),
    "backup": ("no-key-backup", "tokens-waiting", "state-not-recovered"),
    "copies": ("no-copy-elsewhere", "copy-on-same-disk", "private-state-on-one-disk"),
    "daemon": ("not-answering", "task-failing", "for-the-operator"),
    "p2p": ("not-listening",),
    "disk": ("disk-full", "disk-low", "disk-read-only"),
    "quota": ("quota-full", "quota-low"),
    "store": ("writes-failing", "damage-found"),
    "git": ("git-failing", "git-slow"),
    "s3": ("s3-failing", "s3-slow"),
    "remote": ("remote-failing", "remote-slow"),
    "sandbox": ("no-sandbox",),
    "cluster": ("cluster-failing", "worker-unfit"),
    "peers": ("no-peers", "peer-silent", "sync-failing", "passed-over"),
    "charter": ("no-charter", "pin-not-reached", "founding"),
    "quorum": ("no-quorum", "quorum-unknown", "validator-unheard"),
    "ledger": ("key-in-use-elsewhere", "ledger-halted", "ledger-stalled", "votes-held"),
}
# These would tell a stranger where the node is weak, and are of no use to one.
_PRIVATE = {"key-unreadable", "secrets-exposed", "private-state-on-one-disk", *CODES["backup"]}


@dataclass(frozen=True)
class Finding:
    state: Literal["warning", "failing"]
    code: str
    # Anyone may read these two, unless the code is private, so they name no path, address or bucket.
    message: str
    remedy: str
    # An error's own text, which only the operator gets.
    cause: str | None = None

    def reported(self, *, with_details: bool) -> HealthFinding:
        message = f"{self.message}: {self.cause}" if self.cause and with_details else self.message
        return HealthFinding(code=self.code, state=self.state, message=message, remedy=self.remedy)


def verdict(findings: Iterable[Finding | None], *, with_details: bool) -> Health:
    """The state is the same for everybody. A stranger gets one finding in place of the private ones."""
    whole = Health.of(one.reported(with_details=with_details) for one in findings if one)
    hidden = [one for one in whole.findings if one.code in _PRIVATE and not with_details]
    if not hidden:
        return whole
    in_their_place = HealthFinding(
        code="for-the-operator",
        state=hidden[0].state,
        message="this node has a finding that only its operator can read",
        remedy="Run `clawnode status` as the user that the node runs as",
    )
    return Health.of([*(one for one in whole.findings if one not in hidden), in_their_place])
