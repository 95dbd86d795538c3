"""`make bench`, first part: clawnode beside Kubo and nostr-relay, with one client and the same papers."""

import argparse
import asyncio
import contextlib
import itertools
import json
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import uvloop

from tests.bench.contenders import present
from tests.bench.material import PAPER_BYTES, papers, real_lines, spread

CLIENTS = 16
WARMING = 100
READS_PER_PAPER = 3
PUBLISHES_PER_S = 50
# For the publisher's process to get its papers.
_HEAD_START_S = 1.0

PUBLISHES = "durable publishes/s"
QUIET_READS = "reads/s with no writes"
BUSY_READS = f"reads/s while another client publishes {PUBLISHES_PER_S} papers/s"
COPY = "s to copy them all"
# The least that clawnode's speed should be, as times the other's.
TARGETS = {
    BUSY_READS: {"Kubo": 1.5},
    QUIET_READS: {"Kubo": 2},
    PUBLISHES: {"Kubo": 2.5, "nostr-relay": 1},
    COPY: {"Kubo": 1.25},
}


async def publish_all(contender, http, requests, times=None):
    """As fast as it can, or each at its time. A slow answer holds up only one of the clients."""
    queue, ids = zip(requests, times or itertools.repeat(0), strict=False), []

    async def client():
        async with contender.publisher(http) as publish:
            for request, due in queue:
                if due:
                    await asyncio.sleep(due - time.monotonic())
                ids.append(await publish(request))

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    await contender.durable(ids)
    assert len(set(ids)) == len(requests)
    return ids


def publish_steadily(contender, requests, began):
    """Runs in a process of its own, and returns the rate that it held."""

    async def publish():
        times = itertools.count(began, 1 / PUBLISHES_PER_S)
        async with contender.session() as http:
            await publish_all(contender, http, requests, times)
        return len(requests) / (time.monotonic() - began)

    return uvloop.run(publish())


async def read_all(contender, http, ids):
    """Returns the rate, the server's CPU for a read, and the time of each."""
    began, cpu_s, times_s = time.perf_counter(), contender.cpu_s(), []
    for one in ids:
        asked = time.perf_counter()
        async with contender.read(http, one) as reply:
            assert len(await reply.read()) >= PAPER_BYTES - 3
        times_s.append(time.perf_counter() - asked)
    count = len(times_s)
    return count / (time.perf_counter() - began), 1000 * (contender.cpu_s() - cpu_s) / count, times_s


def at_random(ids):
    rng = random.Random(0)
    while True:
        yield rng.choice(ids)


async def measure_publishes(contender, http, requests):
    began, cpu_s = time.perf_counter(), contender.cpu_s()
    ids = await publish_all(contender, http, requests)
    found = {
        PUBLISHES: len(ids) / (time.perf_counter() - began),
        "server's CPU ms per publish": 1000 * (contender.cpu_s() - cpu_s) / len(ids),
    }
    drained = await contender.drained(http)
    return ids, found | {f"s until {name} has drained": s for name, s in drained.items()}


async def measure_quiet_reads(contender, http, ids):
    first_rate, first_cpu_ms, _ = await read_all(contender, http, random.Random(0).sample(ids, len(ids)))
    again = itertools.islice(at_random(ids), READS_PER_PAPER * len(ids))
    rate, cpu_ms, _ = await read_all(contender, http, again)
    return {
        "first reads/s, of papers never read before": first_rate,
        "server's CPU ms per first read": first_cpu_ms,
        QUIET_READS: rate,
        "server's CPU ms per read": cpu_ms,
    }


async def measure_busy_reads(contender, http, ids, requests, elsewhere):
    began = time.monotonic() + _HEAD_START_S
    publishing = elsewhere.submit(publish_steadily, contender.for_another_process(), requests, began)
    await asyncio.sleep(began - time.monotonic())
    wanted = itertools.takewhile(lambda _: not publishing.done(), at_random(ids))
    rate, _, times_s = await read_all(contender, http, wanted)
    return {
        BUSY_READS: rate,
        "ms for the slowest 1% of those reads, at least": 1000 * statistics.quantiles(times_s, n=100)[-1],
        "papers/s that the other client did publish": publishing.result(),
    }


async def measure(contender, texts, count, elsewhere):
    requests = [contender.prepared(one) for one in texts]
    warming, timed, meanwhile = requests[:WARMING], requests[WARMING:][:count], requests[WARMING + count :]
    async with contender.session() as http:
        warm = await publish_all(contender, http, warming)
        await contender.drained(http)
        await read_all(contender, http, warm)
        ids, found = await measure_publishes(contender, http, timed)
        found |= await measure_quiet_reads(contender, http, ids)
    found[COPY] = await contender.copy_s(warm + ids)
    contender.stop_second()
    async with contender.session() as http:
        return found | await measure_busy_reads(contender, http, ids, meanwhile, elsewhere)


def report(figures):
    for measure, by_name in figures.items():
        print(f"\n{measure}")
        for name, values in by_name.items():
            ratio = "" if name == "clawnode" else _compared(measure, name, by_name["clawnode"], values)
            print(f"  {name:<12} {spread(values)}{ratio}")


def _compared(measure, name, ours, theirs):
    """By the median over the pairs of runs, as the machine's speed may drift between them."""
    ratio = statistics.median(one / other for one, other in zip(ours, theirs, strict=True))
    if (target := TARGETS.get(measure, {}).get(name)) is None:
        return f"  clawnode has {ratio:.2f} times that"
    speed = 1 / ratio if measure == COPY else ratio
    return (
        f"  clawnode is {speed:.2f} times as fast; target {target}: {'met' if speed >= target else 'MISSED'}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--papers", type=int, default=1000)
    # Longer than search and git ever put off their work, so that the reads pay for it.
    parser.add_argument("--busy-s", type=int, default=12, help="for how long to read during publishes")
    options, corpus, kinds = parser.parse_args(), real_lines(), present()
    print(
        f"{os.cpu_count()} cores; {options.runs} runs in turn, each of {WARMING} papers to warm up and then "
        f"{options.papers:,}, of {PAPER_BYTES:,} bytes of {'real' if corpus else 'generated'} text; "
        f"{CLIENTS} clients write, and one reads"
    )
    figures = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
        # Its imports are over before anything is timed.
        elsewhere.submit(spread, [0]).result()
        for _ in range(options.runs):
            count = WARMING + options.papers + PUBLISHES_PER_S * options.busy_s
            texts = [json.loads(one) for one in papers(count, corpus)]
            for kind in kinds:
                with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
                    (contender := kind(Path(folder), stack)).start()
                    for name, value in uvloop.run(
                        measure(contender, texts, options.papers, elsewhere)
                    ).items():
                        if value is not None:
                            figures[name][kind.name].append(value)
                os.sync()
    report(figures)


if __name__ == "__main__":
    main()
