import pytest

from consensus import ledger
from consensus.admission import Refuse, Wait
from consensus.rounds import Timer
from protocol.ballot import Certificate, Precommit, Prevote, Promote, Proposal, Seal
from protocol.encoding import id_of
from tests.support.folding import Folded
from tests.support.samples import Network, key, unproven_update
from tests.support.scene import UPDATE, Scene


@pytest.fixture
def scene():
    return Scene()


def test_a_height_needs_the_proposal_and_a_quorum_of_precommits_in_one_round(scene):
    update, entry = scene.certified()
    value = id_of(entry.model_dump())
    scene.vote(Precommit, value, (0, 1))
    scene.vote(Precommit, None, (2,))
    scene.vote(Precommit, value, (3,), round=1)
    scene.propose(entry)
    assert scene.view.ledger.height == 0
    scene.vote(Precommit, value, (3,))
    assert (scene.view.ledger.height, scene.view.status(update)) == (1, "promoted")


def test_a_sealed_paper_is_canonical_and_enters_only_once(scene):
    paper, entry = scene.certified(scene.paper())
    scene.decide(entry)
    assert scene.view.status(paper) == "canonical"
    assert not ledger.is_valid(scene.view, entry)
    assert ledger.next_entry(scene.view) is None


def test_a_rival_loses_its_certificate_when_the_family_moves_on(scene):
    (first, entry), (rival, stale) = scene.certified(), scene.certified()
    _, other_family = scene.certified(scene.sign(unproven_update("gap-fill")))
    scene.decide(entry)
    assert scene.view.status(rival) == "mempool"
    assert not ledger.is_valid(scene.view, stale)
    assert ledger.is_valid(scene.view, other_family)
    assert ledger.is_valid(scene.view, scene.certified(rival, updates=[first.id])[1])


def test_a_rejected_update_stays_rejected_when_the_family_moves_on(scene):
    loser = scene.sign(UPDATE)
    scene.view.add(loser, scene.review(0, loser, "reject"), scene.review(1, loser, "reject"))
    scene.decide(scene.certified()[1])
    assert scene.view.status(loser) == "rejected"


def test_a_certificate_needs_a_quorum_of_distinct_accepts_of_the_right_kind(scene):
    assert not ledger.is_valid(scene.view, scene.certified(validators=(0, 1))[1])
    assert not ledger.is_valid(scene.view, scene.certified(validators=(0, 1, 1))[1])
    assert not ledger.is_valid(scene.view, Seal(certificates=scene.certified()[1].certificates))
    seal = scene.certified(scene.paper())[1]
    assert not ledger.is_valid(scene.view, Promote(certificates=seal.certificates))
    assert not ledger.is_valid(scene.view, Seal(certificates=seal.certificates * 2))


def test_two_decisions_at_one_height_freeze_the_ledger(scene):
    scene.decide(scene.certified(scene.paper())[1])
    scene.decide(scene.certified(scene.paper())[1], round=1)
    assert "two entries were decided at height 1" in scene.view.ledger.halted
    assert scene.act(scene.rounds(2)) == []


def test_an_unknown_entry_stops_the_fold(scene):
    scene.decide({"type": "from-the-future"})
    assert (scene.view.ledger.height, scene.view.ledger.halted[:14]) == (0, "upgrade needed")


def test_admission_refuses_what_can_never_count(scene):
    paper, entry = scene.certified(scene.paper())
    for record in (
        scene.review(key("stranger"), paper),
        scene.sign(Prevote(height=1, round=0, value=None), key("stranger")),
        scene.sign(Proposal(height=1, round=0, entry=entry.model_dump()), 0),
        Network(4, "foreign").paper(),
        Network(4, "foreign").charter,
    ):
        assert isinstance(scene.view.offer(record), Refuse)


def test_admission_makes_what_is_early_wait(scene):
    update = scene.sign(UPDATE)
    unheld = Promote(certificates=[Certificate(subject=update.id, reviews=[scene.review(0, update).id])])
    scene.vote(Precommit, None, (0, 1))
    for record in (
        scene.sign(Prevote(height=2, round=0, value=None), 0),
        scene.sign(Prevote(height=1, round=1, value=None), 0),
        scene.sign(Proposal(height=1, round=0, entry=unheld.model_dump()), 1),
        scene.review(0, update, updates=[scene.sign(UPDATE).id]),
    ):
        assert isinstance(scene.view.offer(record), Wait)
    assert isinstance(Folded(scene.id).offer(scene.paper()), Wait)


def test_an_idle_network_signs_nothing_even_if_one_validator_votes(scene):
    scene.vote(Prevote, None, (3,))
    assert scene.act(scene.rounds(1)) == []


def test_a_seal_waits_for_its_interval_and_an_update_does_not(scene):
    scene.certified(scene.paper())
    rounds = scene.rounds(1)
    assert scene.act(rounds) == [Timer("gather", 1, 0, 2000)]
    scene.certified()
    assert [ballot.entry["type"] for ballot in scene.act(rounds)] == ["promote"]


def test_line_22_an_invalid_proposal_gets_a_nil_prevote(scene):
    scene.certified()
    scene.propose(scene.certified(validators=(0, 1))[1])
    assert scene.act(scene.rounds(0))[-1] == Prevote(height=1, round=0, value=None)


def lock_validator_0(scene):
    """It precommits a value in round 0, which then ends undecided."""
    entry = scene.certified()[1]
    rounds, value = scene.rounds(0), scene.propose(entry)
    scene.vote(Prevote, value, (1, 2))
    scene.act(rounds)
    assert Precommit(height=1, round=0, value=value) in scene.act(rounds)
    scene.vote(Precommit, None, (2, 3))
    return rounds, entry


def end_round(scene, rounds):
    (timer,) = [action for action in scene.act(rounds) if getattr(action, "step", None) == "precommit"]
    return scene.act(rounds, timer)


@pytest.mark.parametrize("restarts", [False, True])
def test_line_23_a_locked_validator_prevotes_nil_on_another_value(scene, restarts):
    rounds, _ = lock_validator_0(scene)
    scene.propose(scene.certified()[1], round=1)
    actions = end_round(scene, scene.rounds(0) if restarts else rounds)
    assert [one for one in actions if not isinstance(one, Timer)] == [Prevote(height=1, round=1, value=None)]


def test_line_29_a_later_polka_frees_a_locked_validator(scene):
    rounds, _ = lock_validator_0(scene)
    other = scene.certified()[1]
    value = id_of(other.model_dump())
    scene.vote(Prevote, value, (1, 2, 3), round=1)
    scene.vote(Precommit, None, (1, 2, 3), round=1)
    scene.propose(other, round=2, valid_round=1)
    scene.vote(Prevote, value, (2,), round=2)
    assert scene.act(rounds)[-1] == Prevote(height=1, round=2, value=value)


def test_line_16_a_proposer_offers_its_valid_value_again(scene):
    rounds, entry = lock_validator_0(scene)
    for round in (1, 2):
        scene.vote(Precommit, None, (1, 2, 3), round=round)
    assert end_round(scene, rounds)[0] == Proposal(height=1, round=3, entry=entry.model_dump(), valid_round=0)


def test_line_55_more_than_f_validators_in_a_later_round_are_followed(scene):
    scene.certified()
    rounds = scene.rounds(0)
    scene.vote(Precommit, None, (1, 2, 3))
    scene.vote(Prevote, None, (1,), round=1)
    scene.act(rounds)
    assert rounds.round == 0
    scene.vote(Prevote, None, (3,), round=1)
    scene.act(rounds)
    assert rounds.round == 1
