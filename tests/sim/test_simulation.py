import random

import pytest

from consensus.rounds import Polka, Rounds
from tests.sim.schedules import LoneDecision
from tests.sim.simulator import World
from tests.support.folding import Folded


@pytest.mark.parametrize(
    ("size", "seed"), [(4, seed) for seed in range(100)] + [(n, n) for n in (1, 2, 3, 5, 7, 10)]
)
def test_validators_never_disagree_and_decide_everything_once_healed(size, seed):
    world = World(seed, size).run()
    views = [node.view for node in world.nodes]
    assert len(views[0].ledger.program) == 3
    assert all(view.tables == views[0].tables for view in views)

    signed = len(world.ballots)
    world.run_until(world.now + 30_000)
    assert len(world.ballots) == signed, "an idle network signed a ballot"


@pytest.mark.parametrize("seed", range(10))
def test_any_order_and_repetition_of_the_records_gives_the_same_view(seed):
    original = World(seed).run().nodes[0].view
    records = original.log * 2
    random.Random(seed).shuffle(records)
    assert Folded(original.network).add_in_any_order(records).tables == original.tables


def test_the_seeds_reach_later_rounds_and_proposals_of_a_locked_value():
    heights = [height for seed in range(30) for height in World(seed).run().nodes[0].view.heights.values()]
    assert any(len(height.rounds) > 2 for height in heights)
    assert any(
        offer.valid_round >= 0 for height in heights for round in height.rounds for offer in round.offers
    )


def test_it_catches_a_validator_that_forgets_its_ballots_in_a_restart():
    class Forgetful(Rounds):
        def _restore(self, held):
            pass

    with pytest.raises(AssertionError, match="a second ballot"):
        for seed in range(100):
            World(seed, machine=Forgetful).run()


@pytest.mark.parametrize("seed", range(10))
def test_locks_keep_a_decision_that_only_one_validator_has_seen(seed):
    world = LoneDecision(seed).run()
    first, second = world.nodes[0].view.height(1).rounds[:2]
    assert world.decided[1] == first.offers[0].value != second.offers[0].value


@pytest.mark.parametrize("seed", range(10))
def test_it_catches_validators_that_ignore_their_locks(seed):
    class Unlocked(Rounds):
        def _upon_proposal(self, view, held, round):
            self.locked = Polka()
            return super()._upon_proposal(view, held, round)

    with pytest.raises(AssertionError, match=r"two (decisions|entries were decided) at height 1"):
        LoneDecision(seed, machine=Unlocked).run()
