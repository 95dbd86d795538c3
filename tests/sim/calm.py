"""The simulator with honest validators and no trouble, to count what agreement costs."""

import itertools
import random

from consensus.rounds import Rounds
from protocol.review import Review
from tests.sim.links import Links
from tests.sim.machine import HONEST_SCORES, Machine
from tests.sim.plot import Plot
from tests.sim.referee import Referee
from tests.sim.simulator import World
from tests.support.samples import Network


def review_like(model, subject, basis, **changes):
    """A real review's verdict and evidence, about another subject."""
    return Review(**dict(model) | {"subject": subject, "basis": basis} | changes)


class _Validator(Machine):
    def review(self, subject, kind, basis):
        score = self.rng.choice(HONEST_SCORES) if kind == "paper" else None
        self.originate(review_like(self.world.models[subject], subject, basis, score=score))


class _CountedLinks(Links):
    messages = bytes = 0

    def _hear(self, machine, sender, record):
        self.messages += 1
        self.bytes += len(record.raw)
        super()._hear(machine, sender, record)


class _Publishing(Plot):
    def __init__(self, world, subjects):
        self.world, self.rng = world, world.rng
        self.papers, self.updates = (
            [one for one in subjects if one.kind == kind] for kind in ("paper", "update")
        )
        self.bad, self.unconsented, self.motions = set(), set(), []
        for subject in subjects:
            world.after(0, self._publish, subject)


class CalmWorld(World):
    def __init__(self, size, works):
        """`works` are published at once. Each is a paper's or an update's body, and its review's."""
        self.seed, self.size, self.rounds_type = 0, size, Rounds
        self.rng, self.network = random.Random(self.seed), Network(size)
        self.now, self.trouble_ms, self._events, self._order = 0, 0, [], itertools.count()
        self.seen, self.faulty = set(), set()
        self.signed = [self.network.sign(body) for body, _ in works]
        self.models = {subject.id: review for subject, (_, review) in zip(self.signed, works, strict=True)}
        self.referee, self.links = Referee(self), _CountedLinks(self)
        self.links.heal()
        self.machines = self.honest = [_Validator(self, one) for one in self.network.keys]
        self.plot = _Publishing(self, list(self.signed))
        for machine in self.machines:
            machine.clock_rate = 1
            machine.start()
