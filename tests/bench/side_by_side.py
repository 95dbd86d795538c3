"""`make bench`, first part: clawnode beside Kubo and nostr-relay, with one client and the same papers."""

import argparse
import asyncio
import contextlib
import json
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import uvloop

from tests.bench.contenders import present
from tests.bench.material import PAPER_BYTES, papers, real_lines, spread

CLIENTS = 16
WARMING = 100
PAPERS = 1000
READS = 3000
WARM_PAPERS = 500
# Each measure's target, as clawnode's figure over the other's.
TARGETS = {
    "durable publishes/s": "Kubo: at least 2.5; nostr-relay: over 1",
    "warm reads/s": "Kubo: at least 1.25",
    "server's CPU ms per read": "Kubo: at most 0.5",
    "s to copy them all": "Kubo: at most 1",
}


async def publish_all(contender, http, requests):
    queue, ids = iter(requests), []

    async def client():
        async with contender.publisher(http) as publish:
            for request in queue:
                ids.append(await publish(request))

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    await contender.durable(ids)
    assert len(set(ids)) == len(requests)
    return ids


async def read_all(contender, http, ids):
    for one in ids:
        async with contender.read(http, one) as reply:
            assert len(await reply.read()) >= PAPER_BYTES - 3


async def timed(contender, work):
    """Its result, its time, and the CPU time of the server's own process."""
    began, cpu_s = time.perf_counter(), contender.cpu_s()
    result = await work
    return result, time.perf_counter() - began, contender.cpu_s() - cpu_s


async def measure(contender, texts):
    requests = [contender.prepared(one) for one in texts]
    async with contender.session() as http:
        ids = await publish_all(contender, http, requests[:WARMING])
        await contender.drained(http)
        more, took_s, cpu_s = await timed(contender, publish_all(contender, http, requests[WARMING:]))
        found = {"durable publishes/s": PAPERS / took_s, "server's CPU ms per publish": 1000 * cpu_s / PAPERS}
        found |= {f"s until {name} has drained": s for name, s in (await contender.drained(http)).items()}

        await read_all(contender, http, warm := more[:WARM_PAPERS])
        _, took_s, cpu_s = await timed(contender, read_all(contender, http, warm * (READS // WARM_PAPERS)))
        found |= {"warm reads/s": READS / took_s, "server's CPU ms per read": 1000 * cpu_s / READS}
    return found | {"s to copy them all": await contender.copy_s(ids + more)}


def report(figures):
    for measure, by_name in figures.items():
        print(f"\n{measure}" + (f" (target against {TARGETS[measure]})" if measure in TARGETS else ""))
        ours = statistics.median(by_name["clawnode"])
        for name, values in by_name.items():
            ratio = (
                ""
                if name == "clawnode"
                else f"  clawnode has {ours / statistics.median(values):.2f} times that"
            )
            print(f"  {name:<12} {spread(values)}{ratio}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, corpus, kinds = parser.parse_args().runs, real_lines(), present()
    print(
        f"{os.cpu_count()} cores; {runs} runs in turn, each of {WARMING} papers to warm up and then "
        f"{PAPERS:,}, of {PAPER_BYTES:,} bytes of {'real' if corpus else 'generated'} text; "
        f"{CLIENTS} clients write, and one reads"
    )
    figures = defaultdict(lambda: defaultdict(list))
    for _ in range(runs):
        texts = [json.loads(one) for one in papers(WARMING + PAPERS, corpus)]
        for kind in kinds:
            with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
                (contender := kind(Path(folder), stack)).start()
                for name, value in uvloop.run(measure(contender, texts)).items():
                    if value is not None:
                        figures[name][kind.name].append(value)
            os.sync()
    report(figures)


if __name__ == "__main__":
    main()
