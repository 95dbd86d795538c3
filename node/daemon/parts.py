"""The parts of a running node, and how they are joined."""

from collections.abc import Awaitable, Callable
from functools import partial

from node.access.clearances import Clearances
from node.access.guests import Guests
from node.access.registry import AgentRegistry
from node.access.sessions import Sessions
from node.access.tokens import Tokens
from node.access.tribunal import Tribunal
from node.base.clock import now_ms
from node.base.home import Home
from node.base.settings import Settings
from node.base.workers import Worker
from node.cluster.cluster import Cluster, Lane
from node.cluster.messages import OUTAGES
from node.governance.blocks import Blocker
from node.governance.charter import Charters, keep_pinned
from node.governance.cofounder import Cofounder
from node.governance.founding import FirstFounder, Wait
from node.governance.motion_reports import MotionReports
from node.governance.motions import Motions
from node.governance.voter import Voter
from node.governance.vouches import Vouches
from node.health.metrics import Metrics
from node.health.monitor import Monitor
from node.health.peers import PeerDirectory
from node.health.status import StatusReporter
from node.http.pages.formatter import Formatter
from node.http.pages.paper_texts import PaperTexts
from node.p2p.peering import Peering
from node.papers.audits import Challenger, CopyAudit, ReferenceAudit
from node.papers.challenge_examiner import ChallengeExaminer
from node.papers.check_runner import CheckRunner
from node.papers.dry_runs import DryRuns
from node.papers.leaderboard import Leaderboard
from node.papers.lookups import Lookups
from node.papers.paper_examiner import PaperExaminer
from node.papers.paper_files import PaperFiles
from node.papers.paper_lists import PaperLists
from node.papers.posts import Posts
from node.papers.publisher import Publisher
from node.papers.remarks import Remarks
from node.papers.reply_cache import ReplyCache
from node.papers.search.search import Search
from node.recovery.exports import Exporter
from node.recovery.private.backup import PrivateBackup
from node.recovery.private.staleness import watch_for_later_records
from node.research.researcher import Researcher
from node.reviews.holders import Holders
from node.reviews.reports import Reports
from node.reviews.reviewer import Reviewer
from node.reviews.status_feed import StatusFeed
from node.reviews.subject_lists import SubjectLists
from node.reviews.subjects import Subjects
from node.reviews.waiting import Waiter
from node.store import blocking
from node.store.host_quota import HostQuota
from node.store.ingest import Ingest
from node.updates.candidates import Candidates
from node.updates.canvas.canvases import Canvases
from node.updates.canvas.files import CanvasFiles
from node.updates.examiner import UpdateExaminer
from node.updates.imported.skills import ImportedSkills
from node.updates.library import Library
from node.updates.predicting.predictor import Predictor
from node.updates.program import Program
from node.updates.proposer import Proposer
from node.updates.repeats import Repeats
from node.updates.runner import Runner, SandboxWorkers
from node.updates.seeds.seeder import Seeder
from node.updates.table_reader import TableReader
from node.updates.tasks.catalogue import Tasks
from node.updates.tasks.files import TaskFiles
from protocol.challenge import Challenge
from protocol.identity import Key
from protocol.invite import Invite
from protocol.status import HostTrust
from storage.bucket import Bucket
from storage.disk_quota import DiskQuota
from storage.git.archive import Archive
from storage.git.pusher import Pusher
from storage.git.remote import Remote
from storage.memory import MemoryCache
from storage.replicator import Replicator, TierReplicator
from storage.scrub import Scrubber
from storage.tier import Tier
from storage.tiered_reader import TieredReader
from storage.writer import Writer
from verify.clients.sources.sources import Sources

# Copies to the slower tiers, and strangers' code, give way to publishing and reviewing.
_LOW_PRIORITY = 10
_LOWEST_PRIORITY = 19
# Strangers' texts give way only a little, as a newcomer must get its verdict on a busy machine too.
_READING_PRIORITY = 5
_IDLE_WORKER_S = 60
_BLOCKING = "blocking"

BackgroundTasks = dict[str, Callable[[], Awaitable[None]]]


class Parts:
    """Builds each part of a node, from the store upwards, and hands it the others that it uses."""

    def __init__(self, home: Home, settings: Settings, key: Key, invite: Invite, writer: Writer) -> None:
        self._home = home
        self.settings = settings
        self.workers: list[Worker] = []
        # What a route can be handed. It asks for each by its class.
        self.services: list[object] = [settings]
        # What runs for as long as the daemon does, by the name that the log gives it.
        self.background_tasks: BackgroundTasks = {}
        # Those of them that also run while a command repairs a stopped node.
        self.storage_tasks: BackgroundTasks = {}
        # Why a background task last failed, by its name.
        self.errors: dict[str, str] = {}

        self._build_storage(key, invite.network, writer)
        self._build_peering(invite)
        self._build_access(key, writer)
        self._build_validator()
        self._build_reports()
        self._build_papers()
        self._build_updates()
        self._build_research()
        self._build_operations()
        self.background_tasks |= self.storage_tasks

    def _build_storage(self, key: Key, network: str, writer: Writer) -> None:
        storage, host_quota = self.settings.storage, HostQuota(self.settings.allowances, key.did)
        quota_bytes = storage.quota_mb and storage.quota_mb * 2**20
        self._disk_quota = DiskQuota(writer.local, self._home.archive, quota_bytes)
        self._memory = MemoryCache(storage.memory_mb * 2**20)
        self.ingest = ingest = Ingest(writer, self._memory, network, key, self._disk_quota, host_quota)
        self.reader = reader = TieredReader(writer.local, self._memory, ingest.backfill)

        archive = Archive(self._home.archive, network)
        tiers = [Bucket(location, network)] if (location := storage.s3.location) else []
        replicators = [
            TierReplicator(tier, self._background_worker(tier.name).call, writer, reader)
            for tier in list[Tier]([*tiers, archive])
        ]
        for one in replicators:
            reader.add(one.tier.name, one.fetch, one.repair)
        elsewhere: dict[Replicator, Bucket | Remote] = dict(zip(replicators, tiers, strict=False))
        pusher = None
        if remote := storage.git.as_remote:
            pusher = Pusher(remote, archive, replicators[-1], self._background_worker("remote").call, writer)
            elsewhere[pusher] = remote
        self._replicators: list[Replicator] = [*replicators, *([pusher] if pusher else [])]
        self.storage_tasks |= {f"the {one.name} tier": one.run for one in self._replicators}
        self.storage_tasks[_BLOCKING] = partial(blocking.keep_applying, ingest)
        self._private = PrivateBackup(self._home, key, writer, archive, replicators[-1], elsewhere)
        self.storage_tasks |= self._private.background_tasks
        self.background_tasks["watching a recovery"] = partial(watch_for_later_records, self._home, ingest)

        scrubber = Scrubber(writer, reader, replicators, ingest.backfill, pusher, self._private.scrub)
        self.services += [scrubber, self._private]
        if hours := storage.scrub_interval_hours:
            self.background_tasks["the scrub"] = partial(scrubber.run, hours * 3600)

    def _build_peering(self, invite: Invite) -> None:
        self.peering = Peering(self.settings.p2p, invite, self.ingest, self.reader)
        self.reader.add("peers", self.peering.sync.fetch)
        self.background_tasks |= self.peering.background_tasks
        self.background_tasks["the pin"] = partial(
            keep_pinned, self._home, self.ingest, self.peering.sync.pin
        )

    def _build_access(self, key: Key, writer: Writer) -> None:
        tribunal = self.settings.tribunal
        registry = AgentRegistry(self._home, key, writer, tribunal, now_ms)
        self.tokens = Tokens(self._home, key)
        self.clearances = Clearances(writer, tribunal.limits.checks_per_agent_per_hour, now_ms)
        self._guests = Guests(key, writer, registry, tribunal.limits, now_ms)
        self.services += [registry, self._guests, Tribunal(writer, tribunal.limits, now_ms)]

    def _build_validator(self) -> None:
        """Every node has these parts, as a motion can make it a validator while it runs."""
        home, settings, ingest, reader = self._home, self.settings, self.ingest, self.reader
        self.sources = Sources(settings.sources, home.lookups)
        self._paper_files = PaperFiles(ingest, reader)
        runners: dict[HostTrust, Worker] = {
            "trusted": self._worker("code"),
            "proven": self._worker("proven hosts' code", _LOW_PRIORITY, _IDLE_WORKER_S),
            "unknown": self._worker("untrusted code", _LOWEST_PRIORITY, _IDLE_WORKER_S),
        }
        readers: dict[HostTrust, Worker] = {
            "trusted": self._worker("paper"),
            "proven": self._worker("proven hosts' paper", _READING_PRIORITY, _IDLE_WORKER_S),
            "unknown": self._worker("untrusted paper", _READING_PRIORITY, _IDLE_WORKER_S),
        }
        self.cluster = Cluster(home, settings.sandbox) if settings.sandbox.cluster else None
        lanes = {runners[trust]: lane for trust, lane in self._lanes().items()}
        self._checks = CheckRunner(home, settings, self.sources, lanes)
        self.paper_examiner = papers = PaperExaminer(
            ingest, reader, self._paper_files, self._checks, readers, runners
        )

        backend, self._gate_worker = settings.sandbox.backend, self._worker("gate")
        self._sandbox_workers = SandboxWorkers(self._worker("canvas"), self._worker("replay"), backend)
        self._tasks = Tasks(
            TaskFiles(home), ingest, reader, self._sandbox_workers.slow, self._private.tier_names
        )
        self.update_examiner = UpdateExaminer(
            ingest, reader, self._tasks, self._gate_worker, backend, self._lanes()
        )

        self._reviewers = {
            one.kind: Reviewer(one, ingest, reader, 1 / settings.reviews.untrusted_per_s)
            for one in (papers, self.update_examiner, ChallengeExaminer(ingest, reader, papers, self._checks))
        }
        self.voter = Voter(ingest, self.peering.sync, self.peering.awaits_peers, self.peering.expects_peer)
        challenger = Challenger(ingest, reader, self._reviewers[Challenge.kind].retry_now)
        self.background_tasks |= {
            "the voter": self.voter.run,
            **{f"the {kind} reviewer": reviewer.run for kind, reviewer in self._reviewers.items()},
            "the audit of copies": CopyAudit(ingest, reader, papers, challenger).run,
        }
        if self.cluster:
            self.cluster.on_growth = self._use_threads
            self.background_tasks["the cluster"] = self.cluster.run
        if any(map(self.sources.is_on, self.sources.all)):
            audit = ReferenceAudit(ingest, reader, papers, self.sources, challenger)
            self.background_tasks["the audit of references"] = audit.run

    def _lanes(self) -> dict[HostTrust, Lane]:
        """For one kind of subject. There are none without a cluster."""
        niceness: dict[HostTrust, int] = {"trusted": 0, "proven": _LOW_PRIORITY, "unknown": _LOWEST_PRIORITY}
        return {trust: Lane(self.cluster, one) for trust, one in niceness.items()} if self.cluster else {}

    def _use_threads(self, threads: int) -> None:
        self.paper_examiner.make_room(threads)
        for reviewer in self._reviewers.values():
            reviewer.retry_caused_by(OUTAGES)

    def _build_reports(self) -> None:
        ingest, reader = self.ingest, self.reader
        self._subjects = Subjects(ingest, reader)
        self._waiter = Waiter(
            ingest, self._replicators, writes_wait_for_tiers=self.settings.storage.wait_for_tiers
        )
        self.reports = Reports(
            ingest,
            reader,
            self._subjects,
            self._reviewers,
            lambda: self.voter.guard_reason,
            lambda peer: peer in self.peering.transport.peers,
            Holders(ingest, self._replicators, self.peering.confirmations),
        )
        self.services.append(self.reports.holders)
        lists = SubjectLists(ingest, reader, self.reports, [*self._reviewers])
        self.services += [self._subjects, self._waiter, self.reports, lists, StatusFeed(ingest)]

    def _build_papers(self) -> None:
        ingest, subjects, reports = self.ingest, self._subjects, self.reports
        self.search = Search(self._home.search, ingest, self.reader, self._background_worker("search"))
        self.storage_tasks["the search index"] = self.search.run
        publisher = Publisher(ingest, self.clearances, subjects, self._waiter, reports)
        self.reply_cache = ReplyCache(reports, self._memory, ingest.writer.local)
        formatter = Formatter(self._background_worker("formatting"))
        dry_run_workers = (
            self._worker("check"),
            self._worker("checked code"),
            self._worker("strangers' checked code", _LOWEST_PRIORITY, _IDLE_WORKER_S),
        )
        self.services += [
            publisher,
            Remarks(ingest, self.reader, subjects, reports, self._guests),
            self.search,
            self.sources,
            DryRuns(ingest, self.paper_examiner, self._checks, self._paper_files, dry_run_workers),
            formatter,
            PaperTexts(formatter, self._paper_files),
            Leaderboard(ingest),
            Lookups(self.sources, self._background_worker("documents")),
            self._paper_files,
            PaperLists(ingest, self.reader, reports, self.search),
            Posts(ingest, subjects, publisher),
            self.reply_cache,
        ]

    def _build_updates(self) -> None:
        ingest, tasks, workers = self.ingest, self._tasks, self._sandbox_workers
        program, files = Program(self._home, ingest), CanvasFiles(self._home)
        library = Library(ingest, self.reader, program, self.reports)
        proposer = Proposer(
            ingest,
            tasks,
            self.reader,
            self.update_examiner,
            self._gate_worker,
            self._subjects,
            self._waiter,
            self.reports,
        )
        self.services.append(imported := ImportedSkills(self._home))
        canvases = Canvases(files, tasks, library, imported, workers)
        predicting = self._worker("prediction", idle_s=_IDLE_WORKER_S)
        self.services.append(Predictor(tasks, library, files, predicting, workers.sandbox))
        self.services.append(TableReader(predicting))
        candidates = Candidates(ingest, files, canvases, tasks, proposer, self._subjects, workers)
        runner = Runner(tasks, program, library, workers)
        self.services += [tasks, program, library, proposer, canvases, candidates, runner]
        examiner, subjects = self.update_examiner, self._subjects
        self.services.append(Repeats(ingest, subjects, examiner))
        self.services.append(
            Seeder(ingest, self.peering, tasks, examiner, proposer, subjects, self._waiter, self.reports)
        )

    def _build_research(self) -> None:
        self.sessions, researcher = Sessions(self._home), Researcher(self._home, self.sources)
        self.services += [self.sessions, researcher]
        self.background_tasks["the research runs"] = researcher.run

    def _build_operations(self) -> None:
        """Governance, recovery and health."""
        ingest, reader, peering = self.ingest, self.reader, self.peering
        motions = Motions(ingest, reader, self._tasks, self._gate_worker, peering.sync.protocol_of)
        directory, wait = PeerDirectory(ingest, peering), Wait()
        founder = FirstFounder(
            self._home, ingest, motions, directory.invite, wait, has_relays=bool(self.settings.p2p.relays)
        )
        peering.server.on_claim = founder.answer
        self.background_tasks |= {
            "founding": founder.run,
            "claiming a seat": Cofounder(self._home, ingest, peering.transport, motions, wait).run,
        }
        monitor = Monitor(
            self._home,
            self.settings,
            ingest,
            peering,
            self.voter,
            tokens=self.tokens,
            disk=self._disk_quota,
            tiers=self._replicators,
            sandbox=self.update_examiner,
            cluster=self.cluster,
            task_errors=self.errors,
            founding=wait,
        )
        self.background_tasks["the health monitor"] = monitor.run
        self.background_tasks["the sandbox's test"] = monitor.keep_testing_sandbox
        status = StatusReporter(monitor, self.search, self.reports.awaited_by_ledger)
        self.services += [
            Blocker(
                ingest, reader, self._subjects, self._waiter, self.search, lambda: self.errors.get(_BLOCKING)
            ),
            Charters(ingest, reader),
            Exporter(ingest, reader),
            Metrics(status, ingest, peering.transport, self.sources.clients, [*self._reviewers]),
            MotionReports(ingest, reader, self._subjects, self.reports),
            motions,
            directory,
            Vouches(ingest),
            monitor,
            status,
        ]

    def _worker(self, name: str, niceness: int = 0, idle_s: float | None = None) -> Worker:
        self.workers.append(Worker(name, niceness, idle_s))
        return self.workers[-1]

    def _background_worker(self, name: str) -> Worker:
        return self._worker(name, _LOW_PRIORITY, _IDLE_WORKER_S)
