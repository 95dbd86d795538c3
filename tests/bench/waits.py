"""`make bench`, second part: how long a user waits, and what a mirror costs while nothing happens."""

import argparse
import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import tests.conftest  # noqa: F401 (it keeps the daemons from the developer's own settings)
from cli.demo.process import wait_until
from cli.demo.steps import update_folder
from tests.bench.material import spread, whole_papers
from tests.support.analyses import DATA, paper_saying, submission
from tests.support.daemons import Daemons, await_rest, scientific_libraries, start_connected
from verify.sandbox.runtime import ENVIRONMENT

ROWS = ("start", "idle", "analysis", "update", "demo")
STARTS = 5
IDLE_PAPERS = 20
# Long enough for the workers that the papers started to be let go.
SETTLING_S = 75
IDLE_S = 60
CLAWNODE = Path(sys.executable).with_name("clawnode")
ANALYSIS = """import json, numpy, pandas
weights = pandas.read_csv("data.csv")["weight"].to_numpy()
random = numpy.random.default_rng({seed})
means = [random.choice(weights, len(weights)).mean() for _ in range({draws})]
json.dump({{"mean": weights.mean(), "error": numpy.std(means)}}, open("r.json", "w"))
"""


def timed_s(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command_s(*arguments):
    return timed_s(lambda: subprocess.run([CLAWNODE, *arguments], check=True, capture_output=True))


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def start_s(node):
    def until_it_answers():
        node.start()
        while not node._is_ready():
            time.sleep(0.01)
        node.get("/health")

    try:
        return timed_s(until_it_answers)
    finally:
        node.stop()


def run_as_author(script):
    """The CPU time that plain Python takes for it, and its numbers."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.csv").write_text(DATA)
        before_s = children_cpu_s()
        subprocess.run([sys.executable, "-c", script], cwd=folder, env=ENVIRONMENT, check=True)
        return children_cpu_s() - before_s, json.loads(Path(folder, "r.json").read_text())


def draws_in_a_second():
    few, many = 100, 50_000
    least_s, most_s = (run_as_author(ANALYSIS.format(seed=0, draws=draws))[0] for draws in (few, many))
    return max(few, round(many * (1 - least_s) / (most_s - least_s)))


def analysis_s(nodes, seed, draws):
    """The script's own CPU time, and the time from publish to promoted. No validator has run it before."""
    own_s, values = run_as_author(script := ANALYSIS.format(seed=seed, draws=draws))
    body = submission(paper_saying(seed, **{name: f"{one:.3f}" for name, one in values.items()}), script)
    began = time.perf_counter()
    report = nodes[0].post("/v1/papers?wait=verdict&timeout_s=110", body).json
    waited_s = time.perf_counter() - began
    assert report["status"] in ("promoted", "canonical"), report
    assert {one["verdict"] for one in report["reviews"][0]["evidence"]["results"]} == {"reproduced"}
    # The last validator's runs are no part of the next measure.
    wait_until(lambda: len(nodes[0].get(f"/v1/papers/{report['id']}")["reviews"]) == len(nodes), "reviews")
    return own_s, waited_s


def update_s(nodes):
    """The proposer's own trial of the gate, and the time from then on."""
    body = {"files": update_folder("seasonal-adjustment", "nino")}
    began = time.perf_counter()
    update = nodes[0].post("/v1/updates", body).json["id"]
    trial_s = time.perf_counter() - began
    assert nodes[0].get(f"/v1/updates/{update}?wait=verdict&timeout_s=110")["status"] == "promoted"
    return trial_s, time.perf_counter() - began


def on_four_validators(rows, runs):
    """Each run has a new network, whose workers have yet to start."""
    draws, analyses, updates = draws_in_a_second() if "analysis" in rows else 0, [], []
    for run in range(runs):
        with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
            nodes = start_connected(daemons.testnet(4))
            for node in nodes:
                wait_until(lambda node=node: any(node.status()["sandbox"].values()), "the self-tests")
            if "analysis" in rows:
                analyses.append(analysis_s(nodes, run, draws))
            if "update" in rows:
                updates.append(update_s(nodes))
    if analyses:
        own, wholes = zip(*analyses, strict=True)
        print("s from publish to promoted, a 1 s analysis, four validators (target 20):", spread(wholes))
        print("  s of CPU that the analysis takes its author:", spread(own))
    if updates:
        trials, wholes = zip(*updates, strict=True)
        print("s from propose to promoted, four validators (target 15):", spread(wholes))
        print("  of which the proposer's own trial:", spread(trials))


@contextlib.contextmanager
def at_least(seconds):
    end = time.monotonic() + seconds
    yield
    time.sleep(max(0, end - time.monotonic()))


@contextlib.contextmanager
def measuring_idle(mirror):
    daemon, began = psutil.Process(mirror.process.pid), time.monotonic()
    processes = [daemon, *daemon.children(recursive=True)]

    def used():
        cpu_s = sum(sum(one.cpu_times()[:2]) for one in processes)
        return cpu_s, sum(one.io_counters().write_bytes for one in processes)

    before = used()
    with at_least(IDLE_S):
        yield
    cpu_s, written = (now - old for now, old in zip(used(), before, strict=True))
    idle_s, memory = time.monotonic() - began, daemon.memory_info()
    others = sum(one.memory_full_info().uss for one in processes[1:])
    print(
        f"an idle mirror with one peer, over {idle_s:.0f} s (targets: 130 MB, 1%, nothing, none): "
        f"{memory.rss / 1e6:.0f} MB resident, of which {(memory.rss - memory.shared) / 1e6:.0f} anonymous; "
        f"{others / 1e6:.0f} MB more in {len(processes) - 1} other process(es); "
        f"{cpu_s / idle_s:.2%} of a core, {written:,} bytes written; "
        f"scientific libraries loaded: {', '.join(scientific_libraries(processes)) or 'none'}"
    )


def demo():
    before_s = children_cpu_s()
    print(f"s for `make demo`, once installed (target 60): {command_s('demo'):.0f}", end="")
    print(f", with {children_cpu_s() - before_s:.0f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}. The default is all")
    parser.add_argument("--runs", type=int, default=3, help="of the analysis and of the update")
    options = parser.parse_args()
    if (rows := set(options.rows or ROWS)) - set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    is_idle = "idle" in rows and sys.platform == "linux"
    with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
        validator, mirror = daemons.testnet(1, 1)
        if "start" in rows:
            helps = [command_s("--help") for _ in range(2 * STARTS)]
            print("s for `clawnode --help` (target 0.3):", spread(helps))
            print("s to the first HTTP answer (target 1):", spread([start_s(mirror) for _ in range(STARTS)]))
        if is_idle:
            start_connected([validator, mirror])
            for text in whole_papers(IDLE_PAPERS):
                validator.publish(text, "?wait=verdict")
            await_rest([validator, mirror])
        # The mirror idles while the other rows are measured, on networks of their own.
        with at_least(SETTLING_S * is_idle):
            if rows & {"analysis", "update"}:
                on_four_validators(rows, options.runs)
        with measuring_idle(mirror) if is_idle else contextlib.nullcontext():
            if "demo" in rows:
                demo()


if __name__ == "__main__":
    main()
