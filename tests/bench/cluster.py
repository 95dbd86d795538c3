"""`make bench`: reviews a minute with no cluster, one worker and two, and the validator's own CPU for each.

Each paper's analysis takes a second of CPU, and a review runs it three times. All are published at once, and
timed until the last has its verdict. Each worker has one thread, and the cluster has TLS.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import psutil

import tests.conftest  # noqa: F401 (it keeps the daemons from the developer's own settings)
from tests.support.analyses import paper_saying, script_giving, submission
from tests.support.cluster import DaskCluster, await_workers
from tests.support.daemons import Daemons

SCRIPT = "import time\nwhile time.process_time() < 1: pass\n" + script_giving(mean="statistics.mean(weights)")


def cpu_s(node):
    """Of the daemon, the cluster's client, its own workers and their sandboxes, living or ended."""
    daemon, total = psutil.Process(node.process.pid), 0.0
    for process in (daemon, *daemon.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def review(node, seeds):
    """Each has a script of its own, or a run that was made for one paper would serve for the next."""
    sent = [
        submission(paper_saying(seed, mean="15.02"), f"{SCRIPT}# {seed}\n") | {"title": "Weights"}
        for seed in seeds
    ]
    for paper in [node.post("/v1/papers", one).json["id"] for one in sent]:
        assert node.get(f"/v1/papers/{paper}?wait=verdict&timeout_s=110")["reproduced"] == 1


def measure(node, name, papers):
    # The first review starts the validator's own workers.
    review(node, [0])
    began_s, used_s = time.perf_counter(), cpu_s(node)
    review(node, range(1, papers + 1))
    rate, each_s = 60 * papers / (time.perf_counter() - began_s), (cpu_s(node) - used_s) / papers
    print(
        f"  {name}: {rate:.1f} reviews a minute, and {each_s:.2f} s of the validator's CPU for each",
        flush=True,
    )
    node.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=int, default=8)
    papers = parser.parse_args().papers
    print(
        f"{papers} papers with a one-second analysis, on {psutil.cpu_count()} cores that all processes share"
    )
    with (
        tempfile.TemporaryDirectory() as name,
        Daemons(Path(name)) as daemons,
        DaskCluster(Path(name)) as dask,
    ):
        measure(daemons.new().up(), "no cluster", papers)
        dask.start_scheduler()
        for workers, row in enumerate(("one worker", "two workers"), 1):
            dask.start_worker()
            await_workers(node := daemons.new(f"node{workers}", **dask.settings).up(), workers)
            measure(node, row, papers)


if __name__ == "__main__":
    main()
