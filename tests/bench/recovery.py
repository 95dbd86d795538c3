"""`make bench`: the disk that a small paper and its four reviews take, and how recovery and scrub grow.

One validator's history is grown to each size in turn, and measured there. Times are CPU times, with the
daemon's workers, and memory is anonymous memory, which leaves out the files that LMDB and git map.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.bench.scale import FLAT, anonymous_mb, await_quiet, cpu_s
from tests.bench.scale_homes import PAPER_BYTES, Pair, bytes_on_disk, corpus, up
from tests.support.daemons import Daemons

SOURCES = ["git", "export", "store", "peer"]
DISK_TARGET_KB = 19.5


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def recover(source, folder):
    """Records restored, CPU seconds, and the most memory that it was seen to hold, in MB."""
    before, peak = children_cpu_s(), 0
    with tempfile.TemporaryDirectory(dir=folder) as home:
        command = [sys.executable, "-P", "-m", "cli", "--home", f"{home}/home", "recover", "--json"]
        with (
            tempfile.TemporaryFile() as output,
            psutil.Popen([*command, "--from", source], stdout=output, stderr=subprocess.DEVNULL) as process,
        ):
            while process.status() != psutil.STATUS_ZOMBIE:
                memory = process.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
                time.sleep(0.05)
            output.seek(0)
            report = output.read()
    assert process.returncode == 0, report
    return json.loads(report)["restored"], children_cpu_s() - before, peak / 2**20


def scrub(node):
    """The same three figures, for a daemon that has just started."""
    await_quiet(node)
    before, peak = cpu_s(node), 0
    while not (found := node.post("/v1/scrub", {"repair": False}).json)["finished"]:
        peak = max(peak, anonymous_mb(node))
    assert not (found["found"] or found["unchecked"]), found
    return found["checked"], cpu_s(node) - before, max(peak, anonymous_mb(node))


def measure(pair, sources):
    node, export = up(pair.validator), pair.folder / "export"
    found = {"scrub": scrub(node)}
    if "export" in sources:
        assert subprocess.run(node.command("export", str(export)), capture_output=True).returncode == 0
    if "peer" in sources:
        found["recovery from peer"] = recover(node.cli("invite").stdout.strip(), pair.folder)
    node.stop()
    for name, path in (("git", node.home.archive), ("export", export), ("store", node.home.store)):
        if name in sources:
            found[f"recovery from {name}"] = recover(path, pair.folder)
    export.unlink(missing_ok=True)
    return found


def verdict(is_met):
    return "" if is_met else ": missed"


def print_disk(sizes, on_disk):
    """What the further papers added, as every node begins with some megabytes of the charter's data."""
    few, many = on_disk
    each = {name: (many[name] - few[name]) / (sizes[1] - sizes[0]) / 1000 for name in few}
    parts, total = ", ".join(f"{name} {size:.1f}" for name, size in each.items()), sum(each.values())
    print(
        f"on disk for a paper of {PAPER_BYTES:,} bytes of {'real' if corpus() else 'generated'} text and its "
        f"four reviews, on a validator: {total:.1f} kB ({parts}); "
        f"target {DISK_TARGET_KB}{verdict(total <= DISK_TARGET_KB)}"
    )


def print_growth(sizes, name, few, many):
    times, peaks = [1000 * seconds / records for records, seconds, _ in (few, many)], [few[2], many[2]]
    is_met = max(times[1] / times[0], peaks[1] / peaks[0]) <= FLAT
    print(
        f"{name}, {sizes[0]:,} and {sizes[1]:,} papers: {few[1]:.1f} and {many[1]:.1f} s of CPU, which is "
        f"{times[0]:.2f} and {times[1]:.2f} ms a record; {peaks[0]:.0f} and {peaks[1]:.0f} MB; "
        f"target: neither the time for a record nor the memory grows {FLAT} times{verdict(is_met)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", nargs=2, type=int, default=[1000, 3000], metavar=("FEW", "MANY"))
    parser.add_argument("--sources", nargs="*", choices=SOURCES, default=["git"], help="to recover from")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder, to look at afterwards")
    asked, on_disk, figures = parser.parse_args(), [], []
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemons((asked.keep or Path(scratch)).absolute()) as daemons,
    ):
        pair = Pair(daemons, asked.papers[1])
        for papers in asked.papers:
            pair.fill_validator(papers)
            on_disk.append(bytes_on_disk(pair.validator.home))
            figures.append(measure(pair, asked.sources))
    print_disk(asked.papers, on_disk)
    for name in figures[0]:
        print_growth(asked.papers, name, *(one[name] for one in figures))


if __name__ == "__main__":
    main()
