"""`make bench`: how long a paper with no code takes to be promoted, today and in the released program."""

import argparse
import re
import statistics
import tempfile
import time
from pathlib import Path

import psutil

import tests.conftest  # noqa: F401 (it keeps the daemons from the developer's own settings)
from protocol.status import PROMOTED
from tests.bench.material import PAPER_BYTES, spread
from tests.support.daemons import Daemons, await_rest, start_connected
from tests.support.programs import real_papers
from tests.support.released import RELEASE, released_testnet
from tests.support.samples import paper_text

WARMING = 3
# The networks take turns of so many papers, so that a change in the machine's speed meets both.
TURN_PAPERS = 10
CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def real_texts(count):
    """The real papers nearest to the size, once their code is taken out."""
    texts = (CODE.sub("", file.read_text(encoding="utf-8")) for file in real_papers())
    plain = [text for text in texts if "```" not in text]
    return sorted(plain, key=lambda text: abs(len(text) - PAPER_BYTES))[:count]


def cpu_s(nodes):
    """That of the daemons, and that of their workers."""
    daemons = [psutil.Process(node.process.pid) for node in nodes]
    workers = [child for one in daemons for child in one.children(recursive=True)]
    return [sum(sum(one.cpu_times()[:2]) for one in some) for some in (daemons, workers)]


def promotion_ms(node, text):
    """None if the validators reject it."""
    began = time.perf_counter()
    status = node.post("/v1/papers?wait=verdict", {"content": text}).json["status"]
    return 1000 * (time.perf_counter() - began) if status in PROMOTED else None


def compare(networks, kind, texts):
    times, used_s = {name: [] for name in networks}, {}
    before_s = {name: cpu_s(nodes) for name, nodes in networks.items()}
    for start in range(0, len(texts), TURN_PAPERS):
        for name, nodes in networks.items():
            times[name] += [promotion_ms(nodes[0], text) for text in texts[start : start + TURN_PAPERS]]
            await_rest(nodes)
            used_s[name] = [now - then for now, then in zip(cpu_s(nodes), before_s[name], strict=True)]
    promoted = [row for row in zip(*times.values(), strict=True) if all(row)]
    print(
        f"ms from publish to promoted, four validators, {len(promoted)} {kind} papers with no code, of a "
        f"median {statistics.median(map(len, texts)):,.0f} characters (target: no slower than 0.1.0)"
    )
    columns = dict(zip(networks, zip(*promoted, strict=True), strict=True))
    for name, values in columns.items():
        ratio = statistics.median(columns["today"]) / statistics.median(values)
        daemons, workers = (f"{1000 * one / len(texts):.0f}" for one in used_s[name])
        print(
            f"  {name:<6} {spread(values)}; ms of CPU a paper: {daemons} in daemons, {workers} in workers"
            + ("" if name == "today" else f"  today takes {ratio:.2f} times as long")
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=int, default=60, help="of each kind")
    count = parser.parse_args().papers
    generated = [paper_text(seed, 3500) for seed in range(WARMING + count)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemons(Path(folder, "today")) as today,
        Daemons(Path(folder, "released")) as released,
    ):
        networks = {"today": start_connected(today.testnet(4))}
        if (RELEASE / ".venv" / "installed").exists():
            networks["0.1.0"] = start_connected(released_testnet(released, 4))
        else:
            print("release 0.1.0 is left out: `make release` installs it")
        for nodes in networks.values():
            for text in generated[:WARMING]:
                promotion_ms(nodes[0], text)
            await_rest(nodes)
        compare(networks, "generated", generated[WARMING:])
        if real := real_texts(count):
            compare(networks, "real", real)


if __name__ == "__main__":
    main()
