"""Reports the state of a running node, for `/v1/status`, the node's page and the metrics."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from consensus.ledger import next_entry
from node.health.monitor import Monitor
from node.store.indexes.misconduct import conflicts, double_votes
from node.store.indexes.views import Views
from protocol.api.status import (
    ConflictReport,
    LedgerStatus,
    NodeStatus,
    PinStatus,
    RefusalCount,
    SandboxStatus,
    ScrubStatus,
    StorageStatus,
    SyncStatus,
    TierStatus,
)
from protocol.api.subjects import Awaited
from storage import block_list, log, scrub
from storage.local import Reader


class _SearchIndex(Protocol):
    @property
    def behind(self) -> int: ...

    @property
    def error(self) -> str | None: ...


def visible_error(error: str | None, summary: str, *, with_details: bool) -> str | None:
    """An error's text can name a path, an address or a bucket, so a stranger gets only the fixed summary."""
    if with_details or error is None:
        return error
    return f"{summary}. This node's operator can read the cause"


class StatusReporter:
    def __init__(
        self, monitor: Monitor, search: _SearchIndex, awaited_by_ledger: Callable[[Views], list[Awaited]]
    ) -> None:
        self._monitor = monitor
        self._search = search
        self._awaited_by_ledger = awaited_by_ledger

    async def refreshed(self, *, with_details: bool) -> NodeStatus:
        """For somebody who is looking: it first asks again what has not been asked lately."""
        await self._monitor.refresh()
        return self.status(with_details=with_details)

    def status(self, *, with_details: bool) -> NodeStatus:
        """Every error that may hold an exception's text or a setting must go through `visible_error`."""
        visible = partial(visible_error, with_details=with_details)
        node = self._monitor
        ingest, peering, me = node.ingest, node.peering, node.ingest.key.did
        with ingest.writer.local.read() as txn:
            views, head = Views(txn, ingest.network), log.head(txn)
            charter = views.ledger.charter if views.founded else None
            validators = list(views.validator_set(charter).validators) if charter else []
            ledger = self._ledger(txn, views) if charter else LedgerStatus()
            storage, host_trust = self._storage(txn, with_details), views.host_trust(me)
        pin, transport = peering.sync.pin, peering.transport
        if cluster := node.cluster.status() if node.cluster else None:
            cluster.trouble = visible(cluster.trouble, "its cluster, or a worker of it, fails")
        return NodeStatus(
            health=node.health(with_details=with_details),
            network=ingest.network,
            charter=charter,
            pin=PinStatus(charter=charter if charter and pin.is_reached else pin.charter, trouble=pin.error),
            validators=validators,
            did=me,
            role="validator" if me in validators else "mirror",
            footing=host_trust,
            listen=transport.addresses if with_details else [],
            announce=peering.announced if with_details else [],
            listen_trouble=visible(transport.error, "this node is not listening for peers"),
            peers=len(transport.peers),
            peers_trouble=visible(peering.error, "no peer can be reached"),
            records=head.length,
            catching_up=peering.backlog.current(),
            digest=head.digest.hex(),
            ledger=ledger,
            tiers={
                tier.name: TierStatus(
                    behind=tier.behind, trouble=visible(tier.error, "this tier fails or is slow")
                )
                for tier in node.tiers
            },
            storage=storage,
            search=TierStatus(
                behind=self._search.behind, trouble=visible(self._search.error, "the search index fails")
            ),
            troubles={
                task: visible(error, "it keeps failing") or "" for task, error in node.task_errors.items()
            },
            sync=[
                SyncStatus(
                    peer=peer,
                    behind=progress.known_behind,
                    lacks=peering.confirmations.lacks(peer),
                    waiting_for=peering.sync.cause_of_wait(peer) if progress.behind else None,
                    passed_over=progress.unstored_count,
                    trouble=visible(progress.trouble, "this node cannot sync with it"),
                )
                for peer, progress in peering.sync.progress.items()
            ],
            refused=RefusalCount(count=peering.refusals.count, recent=list(peering.refusals.recent)),
            passed_over=ingest.over_quota,
            sandbox=SandboxStatus(
                backend=node.sandbox.backend,
                trouble=visible(node.sandbox.sandbox_error, "this node has no sandbox"),
            ),
            cluster=cluster,
        )

    def _ledger(self, reader: Reader, views: Views) -> LedgerStatus:
        return LedgerStatus(
            height=views.ledger.height,
            halted=views.ledger.halted,
            holding=self._monitor.voter.guard_reason,
            waiting_for=self._awaited_by_ledger(views) if next_entry(views) else [],
            double_votes=double_votes(views),
            conflicts=[ConflictReport(**dict(conflict)) for conflict in conflicts(reader)],
        )

    def _storage(self, reader: Reader, with_details: bool) -> StorageStatus:
        last = scrub.passes(reader).get("background")
        scrubbed = ScrubStatus(**dict(last)) if last and last.total else None
        if scrubbed:
            scrubbed.unchecked = {
                tier: visible_error(error, "it could not be read", with_details=with_details) or ""
                for tier, error in scrubbed.unchecked.items()
            }
        return StorageStatus(
            used_bytes=self._monitor.disk.used_bytes,
            quota_bytes=self._monitor.disk.quota_bytes,
            trouble=self._monitor.disk.error,
            blocked=block_list.count(reader, "removed"),
            scrub=scrubbed,
        )
