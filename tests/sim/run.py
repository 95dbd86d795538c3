"""Runs many seeds, prints each that fails, and counts what happened in the rest."""

import argparse
import functools
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.sim.mutants import MUTANTS
from tests.sim.referee import Fork
from tests.sim.simulator import World, size_of

_PROGRESS_SEEDS = 500


def attempt(mutant, protocols, seed):
    """Returns what to count, and the report of a failure."""
    began = time.process_time()
    try:
        world = MUTANTS[mutant](seed) if mutant else World(seed, protocols=protocols).run()
    except Exception as error:
        counts = Counter(["FAILED", *["FAILED by a fork"] * isinstance(error, Fork)])
        report = f"seed {seed} failed\n{traceback.format_exc()}"
    else:
        counts, report = Counter(["passed", *world.seen]), None
        counts["heights decided, in all"] = len(world.referee.decided)
    counts["CPU ms, in all"] = round(1000 * (time.process_time() - began))
    return counts, report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1, help="how many to run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--mutant", choices=MUTANTS, help="a rule to break")
    parser.add_argument(
        "--protocols", type=int, nargs=2, default=[2, 2], help="of the first and later charters"
    )
    options = parser.parse_args()
    seeds, totals = range(options.first, options.first + options.seeds), {4: Counter(), 7: Counter()}
    with ProcessPoolExecutor(options.jobs) as pool:
        results = pool.map(functools.partial(attempt, options.mutant, options.protocols), seeds, chunksize=10)
        for done, (seed, (counts, report)) in enumerate(zip(seeds, results, strict=True), 1):
            totals[size_of(seed)] += counts
            if report:
                print(report, flush=True)
            if done % _PROGRESS_SEEDS == 0:
                print(f"{done} seeds run, {totals[4]['FAILED'] + totals[7]['FAILED']} failed", flush=True)
    print(f"{'':30}{'n = 4':>10}{'n = 7':>10}")
    for name in sorted({"FAILED", *totals[4], *totals[7]}):
        print(f"{name:30}{totals[4][name]:10}{totals[7][name]:10}")
    return 1 if totals[4]["FAILED"] + totals[7]["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
