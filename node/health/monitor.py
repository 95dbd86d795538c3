"""Gathers a running node's facts for its findings, and logs each finding that begins or ends."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from consensus.ledger import next_entry
from node.access.tokens import Tokens
from node.base.home import Home
from node.base.settings import Settings
from node.cluster.cluster import Cluster
from node.governance.founding import Wait
from node.governance.voter import Voter
from node.health import findings
from node.health.verdict import Finding, verdict
from node.p2p.peering import Peering
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol.api.status import Health
from protocol.identity import peer_id
from storage import scrub
from storage.disk_quota import DiskQuota
from storage.git.archive import Archive
from storage.replicator import Replicator

logger = logging.getLogger(__name__)

_TICK_S = 2.0
# Every start would otherwise log that no peer has connected yet.
_FIRST_TICK_S = 5.0
_SANDBOX_RETEST_S = 15.0
# A tier that lacks more than this is still being filled, and is no copy yet.
_MAX_LAG_RECORDS = 1000


class SandboxTest(Protocol):
    @property
    def backend(self) -> str | None: ...

    @property
    def sandbox_error(self) -> str | None: ...

    async def test_sandbox(self) -> None: ...


class Monitor:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        ingest: Ingest,
        peering: Peering,
        voter: Voter,
        *,
        tokens: Tokens,
        disk: DiskQuota,
        tiers: Sequence[Replicator],
        sandbox: SandboxTest,
        cluster: Cluster | None,
        task_errors: Mapping[str, str],
        founding: Wait,
    ) -> None:
        """`task_errors` says why each background task that keeps failing last failed."""
        self._home = home
        self._tokens = tokens
        self._founding = founding
        self._settings = settings
        self._secret_files = findings.secret_files(home, settings)
        self.ingest = ingest
        self.peering = peering
        self.voter = voter
        self.disk = disk
        self.tiers = tiers
        self.sandbox = sandbox
        self.cluster = cluster
        self.task_errors = task_errors
        self._elsewhere = [tier for tier in tiers if tier.name != Archive.name]
        self._looked = asyncio.Event()
        self._logged: set[str] = set()
        # The last decided height, and since when the next one has had work and a quorum.
        self._undecided: tuple[int, float] | None = None

    def health(self, *, with_details: bool) -> Health:
        with self.ingest.writer.local.read() as txn:
            views = Views(txn, self.ingest.network)
            found = [
                *self._of_home(scrub.passes(txn).values()),
                *self._of_peers(views),
                *self._of_ledger(views),
                findings.cluster(self.cluster.status()) if self.cluster else None,
            ]
        return verdict(found, with_details=with_details)

    async def refresh(self) -> None:
        """For somebody who is about to look. Asks again what is too costly to keep asking for nobody."""
        self._looked.set()
        await asyncio.gather(*(tier.refresh() for tier in self._elsewhere))

    async def run(self) -> None:
        await asyncio.sleep(_FIRST_TICK_S)
        while True:
            self._log_changes()
            if not self._home.archive.exists():
                for tier in self.tiers:
                    if tier.name == Archive.name:
                        tier.probe()
            await asyncio.sleep(_TICK_S)

    async def keep_testing_sandbox(self) -> None:
        """Docker may be started after the node."""
        while True:
            await self._looked.wait()
            if self.sandbox.sandbox_error and self._settings.sandbox.backend != "none":
                await self.sandbox.test_sandbox()
            self._looked.clear()
            await asyncio.sleep(_SANDBOX_RETEST_S)

    def _log_changes(self) -> None:
        current = {one.code: one for one in self.health(with_details=True).findings}
        for code in sorted(self._logged - current.keys()):
            logger.info("health: %s has ended", code)
        for code, one in current.items():
            if code not in self._logged:
                level = logging.ERROR if one.state == "failing" else logging.WARNING
                logger.log(level, "health: %s: %s. %s", code, one.message, one.remedy)
        self._logged = set(current)

    def _of_home(self, scrubs: Iterator[scrub.ScrubPass]) -> Iterator[Finding | None]:
        home, did, writer = self._home, self.ingest.key.did, self.ingest.writer
        # A refusal names the setting if the quota is its cause, and not the disk.
        refusal, to_strangers = self.disk.error or "", self.disk.strangers_error or ""
        spares_quota = "quota_mb" in to_strangers
        spares_disk = bool(to_strangers) and not spares_quota
        yield (disk := findings.disk(os.statvfs(writer.local.path), refuses_strangers=spares_disk))
        used, limit = self.disk.used_bytes, self.disk.quota_bytes
        yield findings.quota(used, limit, has_refused="quota_mb" in refusal, refuses_strangers=spares_quota)
        if writer.last_failure:
            failed_at, cause = writer.last_failure
            yield findings.writes(time.monotonic() - failed_at, cause, disk)
        yield findings.damage(list(scrubs))
        for tier in self.tiers:
            yield findings.tier(tier.name, tier.error, disk, is_slow=tier.is_slow)
        yield findings.tasks(self.task_errors, disk)
        yield findings.key_file(home, did)
        yield findings.secrets(self._secret_files)
        holding = [
            tier.is_on_own_disk
            for tier in self._elsewhere
            if (tier.is_slow or not tier.error) and tier.behind < min(writer.length, _MAX_LAG_RECORDS)
        ]
        yield findings.copies(home, holding, peers_hold_it=self.peering.confirmations.is_copied)
        yield findings.key_backup(home, did)
        yield findings.waiting_tokens(self._tokens.waiting_count())
        yield findings.unrecovered_state(
            [one.name for one in self.tiers if one.private and one.private.holds_more]
        )

    def _of_peers(self, views: Views) -> Iterator[Finding | None]:
        peering, transport, pin = self.peering, self.peering.transport, self.peering.sync.pin
        validators = views.active_set.validators if views.founded else ()
        if transport.first_attempt.is_set():
            yield findings.listening(transport.error)
        is_only_validator = validators == (self.ingest.key.did,) and pin.is_reached
        yield findings.peers(len(transport.peers), peering.error, is_only_validator=is_only_validator)
        yield findings.charter(
            has_arrived=views.founded, has_peers=bool(transport.peers), pin_error=pin.error
        )
        yield findings.founding(self._founding.current)
        needed, progress = peering.validators() | peering.book.given, peering.sync.progress.items()
        yield findings.silent_peers(
            [peer for peer, one in progress if one.is_silent and (peer in needed or one.behind is not None)]
        )
        yield findings.sync({peer: one.error for peer, one in progress if one.error and peer in needed})
        yield findings.passed_over(peering.confirmations.passed_over())

    def _of_ledger(self, views: Views) -> Iterator[Finding | None]:
        if not views.founded:
            return
        ledger, me, sync = views.ledger, self.ingest.key.did, self.peering.sync
        heard, quorum = self.peering.heard(), None
        # Until the pin is reached, the views show a past set of validators.
        if sync.pin.is_reached:
            unheard = [did for did in views.active_set.validators if did != me and peer_id(did) not in heard]
            is_certain = not any(one.may_hear_more for one in sync.progress.values())
            yield (quorum := findings.quorum(views.active_set, unheard, is_certain=is_certain))
        yield findings.halted(ledger.height, ledger.halted)
        yield findings.key_in_use(self.voter.key_in_use) or findings.held_votes(self.voter.guard_reason)
        is_explained = ledger.halted or not sync.pin.is_reached or (quorum and quorum.state == "failing")
        if is_explained or not next_entry(views):
            self._undecided = None
        elif self._undecided is None or self._undecided[0] != ledger.height:
            self._undecided = ledger.height, time.monotonic()
        else:
            yield findings.stalled(ledger.height, time.monotonic() - self._undecided[1])
        if views.is_validator(me):
            yield findings.sandbox(self.sandbox.sandbox_error, self._settings)
