"""Schedules that aim at one rule, which random trouble is too unlikely to put to the test."""

from protocol.ballot import Ballot, Precommit, Proposal
from tests.sim.simulator import TROUBLE_MS, World


class LoneDecision(World):
    """One validator decides in round 0, unknown to the rest, and round 1 offers them another value.

    Only the locks of the two who precommitted with it keep the rest from deciding otherwise.
    """

    def __init__(self, seed, **options):
        super().__init__(seed, 4, **options)
        self.loss, self.max_delay_ms = 0, self.rng.choice([5, 20, 80])
        council = self.nodes[0].view.council(self.network.id)
        self.decider, self.rival = (
            next(node for node in self.nodes if node.did == council.proposer(1, round)) for round in (0, 1)
        )
        self.subjects = [self.network.paper(f"paper {seed}/{number}") for number in range(2)]

    def send(self, sender, peer, record):
        if self.now < TROUBLE_MS and sender is self.decider and isinstance(record.body, Ballot):
            if isinstance(record.body, Proposal) and record.body.height == 1 and peer is self.rival:
                # With a second paper to seal, the rival's proposal differs.
                self.after(1, lambda: self.publish(self.subjects[1]))
            # The rival sees no polka, and nobody learns of the decision.
            if peer is self.rival or isinstance(record.body, Precommit) or record.body.height > 1:
                return
        super().send(sender, peer, record)

    def start_trouble(self):
        self.publish(self.subjects[0])

    def keep_syncing(self, node, peer):
        if self.now < TROUBLE_MS:
            self.after(TROUBLE_MS, lambda: self.keep_syncing(node, peer))
        else:
            super().keep_syncing(node, peer)
