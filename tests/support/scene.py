"""A ledger that a test moves by hand."""

from consensus.rounds import Rounds, Timer
from protocol.ballot import Certificate, Precommit, Promote, Proposal, Seal
from tests.support.folding import Folded
from tests.support.samples import Network, unproven_update

UPDATE = unproven_update()


class Scene(Network):
    """Four validators and one view. Validator (height + round) mod 4 proposes."""

    def __init__(self, protocol=1):
        super().__init__(protocol=protocol)
        self.view = Folded(self.id).add(self.charter)

    def certified(self, subject=None, validators=(0, 1, 2), updates=()):
        subject = subject or self.sign(UPDATE)
        reviews = [self.review(number, subject, updates=updates) for number in validators]
        self.view.add(subject, *reviews)
        certificates = [Certificate(subject=subject.id, reviews=[review.id for review in reviews])]
        return subject, (Seal if subject.kind == "paper" else Promote)(certificates=certificates)

    def propose(self, entry, height=1, round=0, valid_round=-1):
        entry = entry if isinstance(entry, dict) else entry.model_dump()
        proposal = Proposal(height=height, round=round, entry=entry, valid_round=valid_round)
        self.view.add(self.sign(proposal, (height + round) % 4))
        return proposal.value

    def vote(self, kind, value, validators, height=1, round=0):
        self.view.add(
            *(self.sign(kind(height=height, round=round, value=value), number) for number in validators)
        )

    def decide(self, entry, height=1, round=0):
        self.vote(Precommit, self.propose(entry, height, round), (0, 1, 2), height, round)

    def act(self, rounds, timer=None):
        """Commits a validator's ballots, as its node would. Returns them, and its timers."""
        number = [one.did for one in self.keys].index(rounds.me)
        actions = rounds.expire(self.view, timer) if timer else rounds.advance(self.view)
        self.view.add(*(self.sign(one, number) for one in actions if not isinstance(one, Timer)))
        return actions

    def rounds(self, number):
        return Rounds(self.keys[number].did, self.view)
