"""`make bench`: a new mirror joins a network of small sealed papers, with default limits and with none."""

import argparse
import asyncio
import re
import shutil
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from cli.demo.process import wait_until
from node.base.config_file import commented_config, testnet_config
from node.base.home_files import init_home
from node.governance.bootstrap import write_testnet
from node.store.ingest import Ingest
from node.store.opening import open_store
from protocol.invite import Invite
from storage.memory import MemoryCache
from tests.bench.material import spread
from tests.bench.scale_homes import SEAL_PAPERS, VALIDATORS, Testnet, await_length, drained, watching
from tests.support.daemons import Daemons

CONFIGS = {"limits lifted": testnet_config(0, 0), "default limits": commented_config(0, 0, offline=True)}
MAX_RATIO = 2

_CONNECTED = re.compile(r"^(\S+ \S+) INFO peer \w+ connected$", re.MULTILINE)


def seconds_to_hold(node, records):
    """From its first connection, by its own log, until it has committed so many. The node is not asked."""
    with watching(node.home) as begin:
        await_length(begin, records)
    ended = time.time()
    return ended - datetime.fromisoformat(_CONNECTED.search(node.log.read_text())[1]).timestamp()


async def write_mirror(folder, papers):
    """Gives the home of a mirror that holds the papers, with four reviews each and their seals."""
    *_, home = await write_testnet(folder, VALIDATORS, 1)
    network = Testnet(folder)
    # The validators never run.
    home.network.write_text(Invite(network=network.id, charter=network.id, addresses=[]).model_dump_json())
    async with open_store(home) as writer:
        ingest = Ingest(writer, MemoryCache(0), network.id, network.keys[0])
        for height, start in enumerate(range(0, papers, SEAL_PAPERS), 1):
            numbers = range(start, min(start + SEAL_PAPERS, papers))
            # Making the reviews' evidence takes an event loop of its own.
            records = await asyncio.to_thread(network.sealed, height, numbers)
            assert set(await ingest.submit(records)) == {"stored"}
    return home


def join_s(daemons, server, config):
    """Both ends have these settings."""
    server.home.config.write_text(config)
    drained(server.up())
    status, joiner = server.status(), daemons.new(f"joiner {len(daemons.all)}")
    invite = Invite(network=status["network"], charter=status["network"], addresses=status["listen"])
    init_home(joiner.home, config)
    took_s = seconds_to_hold(joiner.up("--join", invite.as_text()), status["records"])
    assert joiner.status()["digest"] == status["digest"]
    wait_until(lambda: "caught up" in joiner.log.read_text(), "the joiner to log its progress")
    joiner.stop()
    server.stop()
    shutil.rmtree(joiner.home.path)
    return took_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=1)
    options, times = parser.parse_args(), {name: [] for name in CONFIGS}
    with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
        server = daemons.at(asyncio.run(write_mirror(Path(folder, "net"), options.papers)))
        for _ in range(options.runs):
            for name, config in CONFIGS.items():
                times[name].append(join_s(daemons, server, config))
    print(f"s for a mirror to join {options.papers:,} small papers, with four reviews each and their seals")
    for name, values in times.items():
        print(f"  {name:<14} {spread(values)}")
    ratio = statistics.median(limited / lifted for lifted, limited in zip(*times.values(), strict=True))
    print(f"  default limits take {ratio:.2f} times as long (target: at most {MAX_RATIO})")


if __name__ == "__main__":
    main()
