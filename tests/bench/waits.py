"""`make bench`, second part: how long a user waits, and what a mirror costs while nothing happens."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import tests.conftest  # noqa: F401 (it keeps the daemons from the developer's own settings)
from cli.demo.steps import update_folder
from tests.bench.material import spread, whole_papers
from tests.support.daemons import Daemons, await_rest, start_connected

RUNS = 5
UPDATE_RUNS = 3
IDLE_PAPERS = 20
# Long enough for the workers that the papers started to be let go.
SETTLING_S = 75
IDLE_S = 60


def timed_s(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def help_s():
    command = [Path(sys.executable).with_name("clawnode"), "--help"]
    return timed_s(lambda: subprocess.run(command, check=True, capture_output=True))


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


def update_s(nodes):
    """The proposer's own trial of the gate, and the time from then on."""
    body = {"files": update_folder("seasonal-adjustment", "nino")}
    began = time.perf_counter()
    update = nodes[0].post("/v1/updates", body).json["id"]
    trial_s = time.perf_counter() - began
    assert nodes[0].get(f"/v1/updates/{update}?wait=verdict&timeout_s=110")["status"] == "promoted"
    return trial_s, time.perf_counter() - began


def idle(validator, mirror, texts):
    for text in texts:
        validator.publish(text)
    await_rest([validator, mirror])
    time.sleep(SETTLING_S)
    daemon = psutil.Process(mirror.process.pid)
    processes = [daemon, *daemon.children(recursive=True)]

    def used():
        cpu_s = sum(sum(one.cpu_times()[:2]) for one in processes)
        return cpu_s, sum(one.io_counters().write_bytes for one in processes)

    before = used()
    time.sleep(IDLE_S)
    cpu_s, written = (now - old for now, old in zip(used(), before, strict=True))
    memory = daemon.memory_info()
    others = sum(one.memory_full_info().uss for one in processes[1:])
    print(
        f"an idle mirror with one peer, over {IDLE_S} s (targets: 130 MB, 1%, nothing): "
        f"{memory.rss / 1e6:.0f} MB resident, of which {(memory.rss - memory.shared) / 1e6:.0f} anonymous; "
        f"{others / 1e6:.0f} MB more in {len(processes) - 1} other process(es); "
        f"{cpu_s / IDLE_S:.2%} of a core, {written:,} bytes written"
    )


def main():
    print("s for `clawnode --help` (target 0.3):", spread([help_s() for _ in range(2 * RUNS)]))
    with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
        nodes = daemons.testnet(1, 1)
        print("s to the first HTTP answer (target 1):", spread([start_s(nodes[1]) for _ in range(RUNS)]))
        if sys.platform == "linux":
            idle(*start_connected(nodes), whole_papers(IDLE_PAPERS))

    updates = []
    for _ in range(UPDATE_RUNS):
        with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
            nodes = start_connected(daemons.testnet(4))
            await_rest(nodes)
            updates.append(update_s(nodes))
    trials, wholes = zip(*updates, strict=True)
    print("s from propose to promoted, four validators (target 15):", spread(wholes))
    print("  of which the proposer's own trial:", spread(trials))


if __name__ == "__main__":
    main()
