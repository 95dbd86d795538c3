"""The view is a function of the set of records, whatever the faulty have put into that set."""

import functools
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sim.simulator import World
from tests.support.folding import Folded

# By seed.
PROTOCOLS = [(1, 1)] * 25 + [(1, 2)] * 6 + [(2, 2)] * 14


@functools.cache
def history(seed):
    """With what the faulty withheld, and what no node admits."""
    world = World(seed, protocols=PROTOCOLS[seed]).run()
    records = [world.network.charter, *world.plot.papers, *world.plot.updates, *world.signed]
    return world, records, Folded(world.network.id).add_in_any_order(records)


@settings(max_examples=80)
@given(seed=st.integers(0, len(PROTOCOLS) - 1), order=st.integers(), repeats=st.integers(0, 300))
def test_any_order_and_any_duplication_give_the_same_view(seed, order, repeats):
    world, records, expected = history(seed)
    rng = random.Random(order)
    offered = records + rng.choices(records, k=repeats)
    rng.shuffle(offered)
    view = Folded(world.network.id).add_in_any_order(offered)
    assert view.held == expected.held
    assert view.tables == expected.tables
    assert view.ledger == world.honest[0].view.ledger


def test_the_sets_hold_records_that_were_withheld_and_records_that_are_never_admitted():
    histories = [history(seed) for seed in range(len(PROTOCOLS))]
    assert any(view.held > world.honest[0].view.held for world, _, view in histories)
    assert any({one.id for one in records} > view.held for _, records, view in histories)
