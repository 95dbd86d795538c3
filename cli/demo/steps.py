"""The demo's steps. Whatever it prints, it has just read from a node."""

import asyncio
import contextlib
import csv
import filecmp
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from importlib import resources
from pathlib import Path
from typing import TypeVar

from cli.client import encode_json
from cli.demo.example_paper import FALSE, FOLDER, TRUE, example_submission
from cli.demo.process import NodeProcess, wait_until
from cli.output import Failure, inline, say, say_table, short
from node.governance.bootstrap import write_testnet
from node.updates.folder import new_folder
from node.updates.tasks.starter import SERIES
from protocol.api.papers import PaperReport, Submission
from protocol.api.predictions import ProgramRun, RunOptions
from protocol.api.program import ActivateRequest, ProgramStatus
from protocol.api.status import NodeStatus
from protocol.api.subjects import Receipt, SubjectReport, UpdateReport
from protocol.api.updates import ProposeRequest, SeedReport, SeedRequest
from protocol.gain_text import named_tasks
from protocol.status import UNDECIDED

R = TypeVar("R", bound=SubjectReport)

_VALIDATORS = 4
_VERDICT_TIMEOUT_S = 300
# A quorum settles a subject. The last validator is given this long to add its review.
_LAST_REVIEW_TIMEOUT_S = 60
_INDENT = "   "


def run_demo(*, keep: bool) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    signal.signal(signal.SIGHUP, lambda *_: sys.exit(1))
    began = time.monotonic()
    # The operator's own ports and bucket are not for these nodes.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("CLAWNODE_") or name.upper().startswith("CLAWNODE_SANDBOX__")
    }
    # The demo sends nothing from this machine, so the example's references stay unchecked.
    environment["CLAWNODE_SOURCES__ENABLED"] = "false"
    with contextlib.ExitStack() as cleanup:
        folder = Path(tempfile.mkdtemp(prefix="clawnode-demo-"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        nodes = [NodeProcess(home, environment) for home in asyncio.run(write_testnet(folder, _VALIDATORS))]
        for node in nodes:
            cleanup.callback(node.stop)
        demo = _Demo(nodes)
        demo.start()
        demo.judge_updates()
        demo.reject_altered_paper()
        demo.recover(demo.publish_paper())
        demo.predict()
        skipped = ", but for the four that need a sandbox" if demo.sandbox_error else ""
        say(f"\nEvery step passed{skipped}, in {time.monotonic() - began:.0f} s.")
        if keep:
            cleanup.pop_all()
            pids = " ".join(str(node.process.pid) for node in nodes if node.process)
            say(f"The nodes are still running. Try: clawnode --home {nodes[0].home.path} list")
            say(f"Or open {nodes[0].client.url}/ in a browser.")
            say(f"To stop them and remove their homes: kill {pids} && rm -r {folder}")


def _note(text: str) -> None:
    say(_INDENT + text)


class _Demo:
    def __init__(self, nodes: list[NodeProcess]) -> None:
        self.nodes = nodes
        self.names: dict[str, str] = {}
        self.sandbox_error: str | None = None

    def start(self) -> None:
        say("1. Four validators start, as four processes, and connect over libp2p.")
        for node in self.nodes:
            node.start()
        for node in self.nodes:
            node.wait_until_ready()
        wait_until(lambda: all(one.peers == _VALIDATORS - 1 for one in self._statuses()), "them to connect")
        wait_until(
            lambda: all(one.sandbox.backend or one.sandbox.trouble for one in self._statuses()),
            "their self-tests",
            600,
        )
        for node, status in zip(self.nodes, self._statuses(), strict=True):
            self.names[status.did] = node.name
            self.sandbox_error = self.sandbox_error or status.sandbox.trouble
            sandbox = status.sandbox.backend or "none"
            _note(f"{node.name}  {status.did[:24]}  {node.client.url}  sandbox: {sandbox}")

    def judge_updates(self) -> None:
        if self.sandbox_error:
            say("\n2. and 3. Skipped: an update's code runs only in a sandbox.")
            return _note(f"{self.sandbox_error}.")
        say(
            "\n2. `evolve seed` proposes a forecaster. Each validator tries it, on data that it draws itself."
        )
        began, request = time.monotonic(), SeedRequest(families=["forecast"])
        (seed,) = self.nodes[0].client.post(SeedReport, "seeds", body=request).seeds
        if seed.update is None:
            raise Failure(f"the seed is {seed.outcome}: {'; '.join(seed.reasons)}")
        self._judge(self.nodes[0], seed.update, "promoted", began)
        programs = [node.client.get(ProgramStatus, "program") for node in self.nodes]
        if any(program != programs[0] or len(program.updates) != 1 for program in programs):
            raise Failure("the nodes do not have the same program")
        _note(f"All four nodes have the program {short(programs[0].id)}.")
        say("\n3. An agent forces through the mean of the last five values, which fails even its own task.")
        code = (resources.files(__package__) / "operators" / "mean_of_five.py").read_text("utf-8")
        files = update_folder("mean-of-five", "unemployment") | {"operator.py": code}
        began = time.monotonic()
        receipt = self.nodes[1].client.post(Receipt, "updates", body=ProposeRequest(files=files, force=True))
        return self._judge(self.nodes[1], receipt.id, "rejected", began)

    def reject_altered_paper(self) -> None:
        if self.sandbox_error:
            return say("\n4. Skipped: without a sandbox, nobody can tell a wrong number from a right one.")
        say(f"\n4. An analysis of the Nile's flow goes to node1, with {TRUE[1:-1]} changed to {FALSE[1:-1]}.")
        _note("It has its data, script and figure, and each validator runs it.")
        report, seconds = self._publish(self.nodes[1], example_submission(is_altered=True), "rejected")
        if not all(one.reasons[0].startswith("contradicted") for one in report.reviews):
            raise Failure("the altered paper was not rejected for its number")
        return _note(f"Rejected after {seconds:.1f} s.")

    def publish_paper(self) -> PaperReport:
        say("\n5. The true paper goes to node2, with the same files.")
        if not self.sandbox_error:
            _note("Only its text has changed, so each validator holds it against the runs that it has made.")
        sent = example_submission()
        report, seconds = self._publish(self.nodes[2], sent, "promoted")
        judges = [self.names[one.validator] for one in report.reviews]
        columns = [one.evidence.results for one in report.reviews]
        rows = [
            [row[0].text, row[0].target, *(one.verdict for one in row)] for row in zip(*columns, strict=True)
        ]
        say_table([["number", "is bound to", *judges], *rows], _INDENT + "  ")
        expected = "unchecked" if self.sandbox_error else "reproduced"
        if not rows or any(one.verdict != expected for column in columns for one in column):
            raise Failure(f"every number should have been {expected}")
        _note(f'"{report.title}" was promoted after {seconds:.1f} s, with a score of {report.score:.2f}.')
        self._await_everywhere("papers", report.id, "canonical")
        sealed = self.nodes[3].client.get(PaperReport, "papers", report.id)
        if sealed.content != sent.content:
            raise Failure("node3's copy of the paper differs from what was sent")
        _note(f"It is sealed at height {sealed.height} of the ledger, and canonical on all four nodes.")
        return sealed

    def _publish(self, node: NodeProcess, sent: Submission, expected: str) -> tuple[PaperReport, float]:
        began = time.monotonic()
        paper_id = node.client.post(Receipt, "papers", body=sent).id
        return self._follow(node, PaperReport, "papers", paper_id, began, expected)

    def recover(self, paper: PaperReport) -> None:
        say("\n6. node3 stops and loses its store. It gets everything back from its git archive.")
        node = self.nodes[3]
        before = wait_until(self._at_rest, "the nodes to agree and their archives to catch up")[3]
        node.stop()
        shutil.rmtree(node.home.store)
        _note(f"Deleted store/, which held {before.records} records with the digest {before.digest[:16]}.")
        command = node.command("recover", "--from", str(node.home.archive), "--json")
        recovery = subprocess.run(command, capture_output=True, text=True, env=node.environment, check=False)
        if recovery.returncode or (restored := json.loads(recovery.stdout)["restored"]) < before.records:
            raise Failure(f"the recovery fell short: {recovery.stdout}{recovery.stderr}")
        _note(f"`clawnode recover --from archive.git` restored {restored} records, with no peer's help.")
        node.start()
        node.wait_until_ready()
        after = wait_until(self._at_rest, "node3 to rejoin")[3]
        again = node.client.get(PaperReport, "papers", paper.id)
        if (again.author, again.content, again.status) != (paper.author, paper.content, paper.status):
            raise Failure("the paper came back changed")
        with tempfile.TemporaryDirectory() as folder:
            command = node.command("get", paper.id, folder)
            subprocess.run(command, capture_output=True, env=node.environment, check=False)
            for file in paper.files:
                if not filecmp.cmp(FOLDER / file.path, Path(folder, file.path), shallow=False):
                    raise Failure(f"{file.path} came back changed")
        _note(f"It is back with its peers' digest, {after.digest[:16]}.")
        _note(f"The paper is {again.status}, and its {len(paper.files)} files are the same, byte for byte.")

    def predict(self) -> None:
        if self.sandbox_error:
            return say("\n7. Skipped: the program runs only in a sandbox.")
        say("\n7. node3 activates the program. `program run` forecasts the Nile from the paper's CSV.")
        client, table = self.nodes[3].client, FOLDER / "data" / "nile.csv"
        client.post(ProgramStatus, "program", "activate", body=ActivateRequest(snapshot="latest"))
        options = encode_json(RunOptions(family="forecast", column="volume_1e8_m3", horizon=3))
        form = {"options": ("options.json", options), "data": (table.name, table.read_bytes())}
        result = client.upload(ProgramRun, "program", "run", files=form)
        if failure := next((one.failure for one in result.tried if one.failure), None):
            raise Failure(f"a workflow failed: {failure}")
        rows = [[one.name, ", ".join(one.steps), f"{one.error:.1f}"] for one in result.tried]
        say_table([["workflow", "steps", f"held-out error ({result.metric})"], *rows], _INDENT + "  ")
        _note(f"The {result.answered_by} answers:")
        return say_table(list(csv.reader(result.table.splitlines())), _INDENT + "  ")

    def _judge(self, node: NodeProcess, update_id: str, expected: str, began: float) -> None:
        _note(f"{node.name} published {short(update_id)}.")
        report, seconds = self._follow(node, UpdateReport, "updates", update_id, began, expected)
        if gains := _gains_by_task(report):
            judges = [self.names[one.validator] for one in report.reviews if one.evidence.tasks]
            rows = [[task, *values, *[""] * len(judges)][: len(judges) + 1] for task, values in gains.items()]
            say_table([["fall in error (* counts)", *judges], *rows], _INDENT + "  ")
        self._await_everywhere("updates", update_id, expected)
        _note(f"{expected.capitalize()} after {seconds:.1f} s, on all four nodes.")

    def _follow(
        self, node: NodeProcess, kind: type[R], route: str, subject: str, began: float, expected: str
    ) -> tuple[R, float]:
        """Prints each review as it arrives. Returns the last report, and the seconds to the verdict."""
        shown: set[str] = set()

        def look() -> R:
            report = node.client.get(kind, route, subject)
            for review in report.reviews:
                if review.id not in shown:
                    shown.add(review.id)
                    usual = review.reasons[-1 if review.verdict == "accept" else 0]
                    why = next((one for one in review.reasons if one.startswith("fresh data")), usual)
                    _note(f"{self.names[review.validator]} {review.verdict}s: {inline(why)}")
            return report

        wait_until(lambda: look().status not in UNDECIDED, "a verdict", _VERDICT_TIMEOUT_S)
        seconds = time.monotonic() - began
        if (status := look().status).replace("canonical", "promoted") != expected:
            raise Failure(f"{subject} is {status}, and should have been {expected}")
        with contextlib.suppress(Failure):
            wait_until(lambda: len(look().reviews) == _VALIDATORS, "the last review", _LAST_REVIEW_TIMEOUT_S)
        return look(), seconds

    def _await_everywhere(self, route: str, subject: str, status: str) -> None:
        wait_until(
            lambda: all(node.client.get(Receipt, route, subject).status == status for node in self.nodes),
            f"{subject} to be {status} on every node",
        )

    def _statuses(self) -> list[NodeStatus]:
        return [node.client.get(NodeStatus, "status") for node in self.nodes]

    def _at_rest(self) -> list[NodeStatus] | None:
        statuses = self._statuses()
        agreed = all(one.digest == statuses[0].digest and not one.tiers["git"].behind for one in statuses)
        return statuses if agreed else None


def _gains_by_task(report: UpdateReport) -> dict[str, list[str]]:
    """Each validator's gain for each named task and group, starred where the gate counted a change."""
    gains: dict[str, list[str]] = {}
    for review in report.reviews:
        for row in named_tasks(review.evidence):
            mark = "*" if row.effect in ("improves", "regresses") else ""
            name = row.task + (" (source)" if row.is_source else "")
            gains.setdefault(name, []).append(f"{float(row.gain):+.1%}{mark}" if row.gain else "unchecked")
        for group in review.evidence.groups:
            if group.gain:
                gains.setdefault(f"all {group.group} tasks", []).append(f"{float(group.gain):+.1%}")
    return gains


def update_folder(name: str, series: str) -> dict[str, str]:
    source = SERIES[series]
    period = None if source.period is None else float(source.period)
    return new_folder(name, "forecast", source.text, source.column, period, source.horizon)
