"""`make soak`: five real daemons under publishing, reading, updates, kills and an outage of S3.

Some papers carry files, and some code. It exits with 1 if anything acknowledged is lost, or if a daemon that
was never killed, or one of its workers, is still growing in the last third of the run.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import math
import random
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

import tests.conftest  # noqa: F401 (it keeps the daemons from the developer's own settings and bucket)
from cli.output import Failure
from protocol.errors import Invalid
from protocol.record import parse_as
from storage.bucket import Bucket
from storage.git.archive import Archive
from tests.bench.gate_candidates import CANDIDATES
from tests.support.analyses import paper_saying, script_giving
from tests.support.daemons import SETTLED, Daemon, Daemons, await_rest, start_connected
from tests.support.programs import free_port, minio_at, new_bucket, s3_settings
from tests.support.samples import paper_text

PAPER_WORDS = 3600
PUBLISH_GAP_S = 1
READ_GAP_S = 1
SAMPLE_GAP_S = 2
DOWN_S = 8
# One paper in so many has a file, and one in so many has an analysis.
FILE_EVERY, CODE_EVERY = 2, 8
DATA_ROWS = 2000

# Times are shares of the whole run. Nodes 0 to 3 are validators, and node 4 is the mirror.
EARLY, LATE = (0.25, 0.4), (0.85, 1.0)
LAST_THIRD = 2 / 3
OUTAGE = (0.45, 0.6)
# Those on tables come first: they are the largest, and set the gate's worker's size before the early window.
UPDATES = {0.02: "discriminant", 0.12: "scale-to-predict", 0.49: "linear-fill", 0.7: "seasonal-adjustment"}
# Killing two leaves no quorum.
KILLS = {0.1: [3], 0.2: [2], 0.3: [3], 0.42: [2], 0.5: [3], 0.57: [2], 0.66: [2, 3], 0.78: [3], 0.9: [2]}

UNREACHABLE = (OSError, Failure, http.client.HTTPException)


class Use(NamedTuple):
    memory_mib: float
    descriptors: float
    threads: float


# How far the late window's median may lie above the early one's.
MAX_GROWTH = Use(memory_mib=8, descriptors=4, threads=2)
# A process still grows if its memory rises by more than this over the last third, and beyond the noise.
MAX_LAST_RISE_MIB = 1
# The line is fitted to the medians of so many parts of that third, which a passing peak does not move.
SLOPE_PARTS = 8


class SmallDaemon(Daemon):
    def command(self, *arguments):
        return ["tests.bench.small_caches" if one == "cli" else one for one in super().command(*arguments)]


def submission(seed):
    """No two have the same data, so each analysis is run."""
    if seed % FILE_EVERY:
        return {"content": paper_text(seed, PAPER_WORDS)}
    chance = random.Random(seed)
    weights = [round(chance.uniform(5, 50), 2) for _ in range(DATA_ROWS)]
    files = {"data.csv": "id,weight\n" + "".join(f"{row},{one}\n" for row, one in enumerate(weights))}
    content = f"---\nfiles: [data.csv]\n---\n{paper_text(seed, PAPER_WORDS)}"
    if seed % CODE_EVERY == 0:
        files["a.py"] = script_giving(total="sum(weights)")
        content = paper_saying(seed, "run: a.py\nfiles: [data.csv]", total=f"{sum(weights):.2f}")
    return {"content": content, "files": [{"path": path, "text": text} for path, text in files.items()]}


def use_of(processes):
    """Anonymous memory, because the pages of the store's file are the kernel's to take back."""
    memory_kib = descriptors = threads = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied, OSError):
            _, _, rest = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")
            memory_kib += int(rest.split()[0]) if rest else 0
            descriptors += process.num_fds()
            threads += process.num_threads()
    return Use(memory_kib / 1024, descriptors, threads)


class Soak:
    def __init__(self, nodes, length_s):
        self.nodes, self.length_s = nodes, length_s
        self.steady = [one for at, one in enumerate(nodes) if not any(at in hit for hit in KILLS.values())]
        self.papers, self.updates, self.faults = [], [], []
        # The seed of each paper that has files.
        self.with_files = {}
        self.counts = Counter()
        # Each is a share of the run, a node's name, "daemon" or "workers", and what they used.
        self.samples = []
        # By a steady node's name and a process's pid: shares of the run, each with the memory then.
        self.memory = defaultdict(list)
        self.s3_backlog = 0
        self._down = set()
        self._seeds = itertools.count()
        self._ended = threading.Event()
        self._began = time.monotonic()

    @property
    def share(self):
        return (time.monotonic() - self._began) / self.length_s

    def run(self, s3, start_s3):
        background_tasks = [
            (self._repeat, self._publish, PUBLISH_GAP_S),
            (self._repeat, self._read, READ_GAP_S),
            (self._repeat, self._sample, SAMPLE_GAP_S),
            (self._follow, UPDATES, self._update),
            (self._follow, KILLS, self._kill),
            (self._interrupt, s3, start_s3),
        ]
        with ThreadPoolExecutor(len(background_tasks)) as threads:
            try:
                for duty in [threads.submit(*duty) for duty in background_tasks]:
                    duty.result()
            finally:
                self._ended.set()

    def _wait_for(self, share):
        """False if the run has been ended."""
        return not self._ended.wait((share - self.share) * self.length_s)

    def _repeat(self, act, gap_s):
        due = 0
        while due < 1 and self._wait_for(due):
            act()
            due = max(due + gap_s / self.length_s, self.share)

    def _follow(self, plan, act):
        for share, argument in plan.items():
            if self._wait_for(share):
                act(argument)

    def _say(self, what):
        print(f"{self.share * self.length_s:5.0f} s  {what}", flush=True)

    def _ask(self, node, method, path, body=None, allowed=(200, 201)):
        """The reply, if it is a success. Only a node that is being killed may fail to give one."""
        was_down = node in self._down
        try:
            reply = node.http(method, path, body, token=node.token)
        except UNREACHABLE as error:
            if not (was_down or node in self._down):
                self.faults.append(f"{node.name} did not answer {method} {path}: {error!r}")
            return None
        if reply.status not in allowed:
            self.faults.append(
                f"{node.name} answered {method} {path} with {reply.status}: {reply.body[:200]}"
            )
        return reply if reply.status < 300 else None

    def _any_node(self):
        return random.choice([node for node in self.nodes if node not in self._down])

    def _publish(self, node=None):
        body = submission(seed := next(self._seeds))
        if reply := self._ask(node or self._any_node(), "POST", "/v1/papers", body):
            self.papers.append(reply.json["id"])
            if "files" in body:
                self.with_files[reply.json["id"]] = seed
                self.counts["with code" if seed % CODE_EVERY == 0 else "with data alone"] += 1

    def _read(self):
        node = self._any_node()
        if self.papers:
            # The paper may not have reached this node yet.
            reply = self._ask(node, "GET", f"/v1/papers/{random.choice(self.papers)}", allowed=(200, 404))
            self.counts["reads"] += bool(reply)
            if reply and random.random() < 0.25:
                word = random.choice([one for one in reply.json["content"].split() if one.isalpha()])
                self.counts["searches"] += bool(self._ask(node, "GET", f"/v1/papers?q={word}&limit=10"))

    def _update(self, name):
        files = next(one.files for one in CANDIDATES if one.name == name)
        # The mirror first, so that the worker which this starts is there in both windows.
        node = self.steady[-1 - len(self.updates) % len(self.steady)]
        if reply := self._ask(node, "POST", "/v1/updates", {"files": files, "force": True}):
            self.updates.append(reply.json["id"])
            self._say(f"{node.name} took the update {name}")

    def _kill(self, numbers):
        """Each dies the moment that it has acknowledged a paper."""
        victims = [self.nodes[number] for number in numbers]
        for node in victims:
            self._publish(node)
            self._down.add(node)
            node.stop(signal.SIGKILL)
            self.counts["kills"] += 1
            self._say(f"killed {node.name}")
        self._ended.wait(DOWN_S)
        for node in victims:
            self._down.remove(node.up())

    def _interrupt(self, s3, start_s3):
        if self._wait_for(OUTAGE[0]):
            s3.close()
            self._say("stopped S3")
        if self._wait_for(OUTAGE[1]):
            self.s3_backlog = min(node.status()["tiers"]["s3"]["behind"] for node in self.steady)
            start_s3()
            self._say(f"started S3, for which at least {self.s3_backlog:,} records wait on each steady node")

    def _sample(self):
        for node in self.nodes:
            if (process := node.process) and node not in self._down:
                with contextlib.suppress(psutil.NoSuchProcess):
                    daemon = psutil.Process(process.pid)
                    for part, members in (("daemon", [daemon]), ("workers", daemon.children(recursive=True))):
                        self.samples.append((self.share, node.name, part, use_of(members)))
                    for one in [daemon, *daemon.children()] if node in self.steady else ():
                        if memory_mib := use_of([one]).memory_mib:
                            self.memory[node.name, one.pid].append((self.share, memory_mib))

    def median_use(self, node, part, window):
        uses = [
            use for at, *who, use in self.samples if who == [node.name, part] and window[0] <= at < window[1]
        ]
        return Use(*map(statistics.median, zip(*uses, strict=True)))


def growth(soak):
    """Prints both windows, and yields what has grown."""
    print(f"{'':22}{'anonymous MiB':>16}{'descriptors':>16}{'threads':>16}   (early -> late)")
    for node, part in itertools.product(soak.nodes, ("daemon", "workers")):
        early, late = (soak.median_use(node, part, window) for window in (EARLY, LATE))
        cells = "".join(f"{f'{one:.4g} -> {other:.4g}':>16}" for one, other in zip(early, late, strict=True))
        print(f"{node.name} {part:8}{'' if node in soak.steady else 'killed':8}{cells}")
        for name, before, after, most in zip(Use._fields, early, late, MAX_GROWTH, strict=True):
            if node in soak.steady and after - before > most:
                yield f"{node.name}'s {part}: {name} grew from {before:.4g} to {after:.4g}, over {most}"


def last_slope(series):
    """MiB over the last third, and its standard error. None if the process was not there throughout."""
    parts = defaultdict(list)
    for share, memory_mib in series:
        if LAST_THIRD <= share < 1:
            parts[int((share - LAST_THIRD) / (1 - LAST_THIRD) * SLOPE_PARTS)].append(memory_mib)
    if len(parts) < SLOPE_PARTS:
        return None
    times, sizes = [part / SLOPE_PARTS for part in parts], [*map(statistics.median, parts.values())]
    rise, start = statistics.linear_regression(times, sizes)
    scatter = sum((size - start - rise * time) ** 2 for time, size in zip(times, sizes, strict=True))
    return rise, math.sqrt(scatter / (SLOPE_PARTS - 2) / (SLOPE_PARTS * statistics.pvariance(times)))


def still_growing(soak):
    """Prints the slope of each steady daemon and worker, and yields those that still grow."""
    hours = (1 - LAST_THIRD) * soak.length_s / 3600
    print(f"anonymous memory over the last third ({60 * hours:.3g} minutes):")
    for node in soak.steady:
        for (name, pid), series in soak.memory.items():
            is_daemon = pid == node.process.pid
            if name != node.name:
                continue
            if not (slope := last_slope(series)):
                if is_daemon:
                    yield f"{name} was sampled too seldom to tell whether it still grows"
                continue
            rise, error = slope
            is_growing = rise > max(MAX_LAST_RISE_MIB, 2 * error)
            who = f"{name}'s {'daemon' if is_daemon else f'worker {pid}'}"
            print(
                f"{who:24}{series[-1][1]:6.1f} MiB, {rise:+6.2f} ± {error:.2f}, "
                f"or {rise / hours:+6.1f} an hour: {'still growing' if is_growing else 'level'}"
            )
            if is_growing:
                yield f"{who} grew by {rise:.1f} MiB in the last third"


def lost_files(soak):
    """Yields the files that a node cannot give back, and the analyses that were not reproduced."""
    for paper, seed in soak.with_files.items():
        for node, file in itertools.product(soak.nodes, submission(seed)["files"]):
            if node.http("GET", f"/v1/papers/{paper}/files/{file['path']}").body != file["text"].encode():
                yield f"{node.name} lacks {file['path']} of {paper}"
        if seed % CODE_EVERY == 0:
            reviews = soak.steady[0].get(f"/v1/papers/{paper}")["reviews"]
            verdicts = {one["verdict"] for review in reviews for one in review["evidence"]["results"]}
            if verdicts != {"reproduced"}:
                yield f"the number of {paper} is {sorted(verdicts)}, and should be reproduced"


def contents_of(tier, wanted):
    """How many records it lists, and which of those wanted have good signatures there."""
    listed, intact = set(), set()
    for record_id, raw in tier.scan(wanted.__contains__):
        listed.add(record_id)
        with contextlib.suppress(Invalid):
            intact.add(parse_as(record_id, raw or b"").id)
    return len(listed), intact


def losses(soak, buckets):
    """Stops the nodes, and yields what is missing or unsettled."""
    # Validators draw their own seeds, so an update's verdict is not known beforehand.
    verdicts = [soak.steady[0].await_status("updates", one, *SETTLED)["status"] for one in soak.updates]
    print("the updates are", ", ".join(verdicts))
    if "promoted" not in verdicts:
        yield "no update was promoted"
    for paper in soak.papers[-100:]:
        soak.steady[0].await_status("papers", paper, "canonical", "rejected")
    # It fails unless their digests come to agree.
    status = await_rest(soak.nodes)[0]
    print(f"all have the digest {status['digest'][:12]}: {status['records']:,} records")
    expected = [("papers", one, "canonical") for one in soak.papers]
    expected += [("updates", *pair) for pair in zip(soak.updates, verdicts, strict=True)]
    for node in soak.nodes:
        for route, subject, due in expected:
            reply = node.http("GET", f"/v1/{route}/{subject}")
            if (found := reply.json["status"] if reply.status == 200 else "missing") != due:
                yield f"{subject} is {found} on {node.name}, and should be {due}"
        if double_votes := node.status()["ledger"]["double_votes"]:
            yield f"{node.name} holds double votes: {double_votes}"
    yield from lost_files(soak)
    for node in soak.nodes:
        node.stop()
    acknowledged = {*soak.papers, *soak.updates}
    for node, bucket in zip(soak.nodes, buckets, strict=True):
        for tier in (Archive(node.home.archive, status["network"]), Bucket(bucket, status["network"])):
            count, intact = contents_of(tier, acknowledged)
            if lost := acknowledged - intact:
                yield f"{node.name}'s {tier.name} lacks {len(lost)} acknowledged records, such as {min(lost)}"
            elif count != status["records"]:
                yield f"{node.name}'s {tier.name} has {count:,} records of {status['records']:,}"
        if "Traceback" in (log := node.log.read_text()):
            yield f"{node.name} logged: {log[log.index('Traceback') :][:2000]}"


def soak_in(folder, minutes):
    """Returns the faults."""
    port = free_port()
    with contextlib.ExitStack() as s3, Daemons(folder, kind=SmallDaemon) as daemons:

        def start_s3():
            return s3.enter_context(minio_at(folder, port))

        endpoint = start_s3()
        nodes = daemons.testnet(4, 1)
        buckets = [new_bucket(endpoint) for _ in nodes]
        for node, bucket in zip(nodes, buckets, strict=True):
            node.environment |= s3_settings(bucket)
        start_connected(nodes)
        assert nodes[0].post("/v1/vouches", {"host": nodes[-1].key.did}).status == 201
        soak = Soak(nodes, 60 * minutes)
        soak.run(s3, start_s3)
        (folder / "samples.json").write_text(json.dumps(soak.samples))
        counts = {"papers": len(soak.papers), "updates": len(soak.updates), **soak.counts}
        print(f"{minutes:g} minutes:", ", ".join(f"{count:,} {name}" for name, count in counts.items()))
        if not soak.s3_backlog:
            soak.faults.append("no record waited for S3, so its outage showed nothing")
        return [*soak.faults, *growth(soak), *still_growing(soak), *losses(soak, buckets)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new one, for homes, logs and samples")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True)
    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as folder:
        faults = soak_in(Path(folder), options.minutes)
    if faults:
        raise SystemExit("\n".join([f"the soak found {len(faults)} fault(s):", *faults[:20]]))
    print("nothing acknowledged is lost, and the daemons that were never killed have stopped growing")


if __name__ == "__main__":
    main()
