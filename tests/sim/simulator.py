"""The real `consensus` code on a simulated network, with delay, loss, partitions and restarts.

Everything follows from the seed, so a failure can be run again.
"""

import heapq
import itertools
import random

from consensus.lifecycle import standing
from consensus.rounds import Rounds, Timer
from protocol.ballot import Ballot
from tests.support.folding import Folded
from tests.support.samples import Network, unproven_update

UPDATES = [unproven_update("forecast"), unproven_update("forecast"), unproven_update("gap-fill")]
TROUBLE_MS = 20_000
MAX_HEALING_MS = 600_000
SYNC_MS = 2000


class SimulatedNode:
    def __init__(self, world, number):
        self.world, self.number, self.did = world, number, world.network.keys[number].did
        # The view is durable. The rest is lost in a crash.
        self.view = Folded(world.network.id).add(world.network.charter)
        self.cursors = dict.fromkeys(range(len(world.network.keys)), 0)
        self.up, self.life = True, 0
        self.rounds, self.reviewing = None, set()

    def crash(self):
        self.up, self.life = False, self.life + 1
        self.rounds, self.reviewing = None, set()

    def restart(self):
        self.up = True
        self.react()

    def later(self, delay_ms, action):
        life = self.life
        self.world.after(delay_ms, lambda: self.life == life and action())

    def receive(self, records):
        if self.up:
            for record in records:
                self.view.offer(record)
            self.react()

    def pull(self, peer):
        if self.up and peer.up and self.world.connects(self, peer):
            self.view.add(*peer.view.log[self.cursors[peer.number] :])
            self.cursors[peer.number] = len(peer.view.log)
            self.react()

    def originate(self, record):
        """Commits, and only then sends."""
        self.view.add(record)
        self.world.witness(record)
        for peer in self.world.nodes:
            self.world.send(self, peer, record)

    def react(self):
        for subject in self.world.subjects:
            if subject.id in self.view.held:
                self.start_review(subject)
        while True:
            if self.rounds is None or self.rounds.height <= self.view.ledger.height:
                self.rounds = self.world.machine(self.did, self.view)
            if not self.perform(self.rounds.advance(self.view)):
                break
        self.world.check(self)

    def perform(self, actions):
        for action in actions:
            if isinstance(action, Timer):
                self.later(action.after_ms, lambda timer=action: self.expire(timer))
            else:
                self.originate(self.world.network.sign(action, self.number))
        return any(isinstance(action, Ballot) for action in actions)

    def expire(self, timer):
        self.perform(self.rounds.expire(self.view, timer))
        self.react()

    def start_review(self, subject):
        now = standing(self.view, self.view.dossier(subject.id))
        job = (subject.id, tuple(now.basis.updates))
        if (
            now.status in ("mempool", "verified")
            and not now.has_verdict_of(self.did)
            and job not in self.reviewing
        ):
            self.reviewing.add(job)
            self.later(
                self.world.rng.randrange(10, 1500), lambda: self.finish_review(subject, now.basis.updates)
            )

    def finish_review(self, subject, updates):
        verdict = "reject" if subject.id in self.world.bad else "accept"
        self.originate(self.world.network.review(self.number, subject, verdict, updates))
        self.react()


class World:
    def __init__(self, seed, size=4, machine=Rounds):
        self.rng, self.machine = random.Random(seed), machine
        self.network = Network(size)
        self.now, self.events, self.order = 0, [], itertools.count()
        self.nodes = [SimulatedNode(self, number) for number in range(size)]
        self.subjects, self.bad, self.cut_off = [], set(), set()
        self.loss, self.max_delay_ms = self.rng.choice([0, 0.1, 0.4]), self.rng.choice([20, 700, 2500])
        self.decided, self.ballots = {}, set()

    def after(self, delay_ms, action):
        heapq.heappush(self.events, (self.now + delay_ms, next(self.order), action))

    def connects(self, one, other):
        return (one.number in self.cut_off) == (other.number in self.cut_off)

    def send(self, sender, peer, record):
        if peer is not sender and self.connects(sender, peer) and self.rng.random() >= self.loss:
            self.after(self.rng.randrange(self.max_delay_ms), lambda: peer.receive([record]))

    def witness(self, record):
        if isinstance(record.body, Ballot):
            slot = (record.signer, record.kind, record.body.height, record.body.round)
            assert slot not in self.ballots, f"a second ballot for {slot}"
            self.ballots.add(slot)

    def check(self, node):
        assert node.view.ledger.halted is None, node.view.ledger.halted
        for height in range(1, node.view.ledger.height + 1):
            value = node.view.height(height).decided
            assert self.decided.setdefault(height, value) == value, f"two decisions at height {height}"

    def start_trouble(self):
        papers = [self.network.paper(f"paper {number}") for number in range(4)]
        self.subjects = papers + [self.network.sign(update) for update in (*UPDATES, UPDATES[0])]
        self.bad = {papers[-1].id, self.subjects[-1].id}
        for subject in self.subjects:
            self.after(self.rng.randrange(TROUBLE_MS // 2), lambda subject=subject: self.publish(subject))
        for _ in range(self.rng.randrange(4, 30)):
            self.after(self.rng.randrange(TROUBLE_MS), self.make_trouble)

    def run(self):
        self.start_trouble()
        self.after(TROUBLE_MS, self.heal)
        for node, peer in itertools.permutations(self.nodes, 2):
            self.keep_syncing(node, peer)
        self.run_until(TROUBLE_MS)
        while not self.has_converged():
            assert self.now < TROUBLE_MS + MAX_HEALING_MS, "the network healed, and did not decide"
            self.run_until(self.now + SYNC_MS)
        return self

    def run_until(self, time_ms):
        while self.events and self.events[0][0] <= time_ms:
            self.now, _, action = heapq.heappop(self.events)
            action()
        self.now = time_ms

    def publish(self, subject):
        node = self.rng.choice(self.nodes)
        if not node.up:
            return self.after(500, lambda: self.publish(subject))
        node.originate(subject)
        return node.react()

    def keep_syncing(self, node, peer):
        node.pull(peer)
        self.after(self.rng.randrange(SYNC_MS // 2, 2 * SYNC_MS), lambda: self.keep_syncing(node, peer))

    def make_trouble(self):
        node = self.rng.choice(self.nodes)
        if self.rng.random() < 0.4:
            self.cut_off = set(self.rng.sample(range(len(self.nodes)), self.rng.randrange(len(self.nodes))))
        elif node.up:
            node.crash()
            self.after(self.rng.choice([1, 300, 4000]), node.restart)

    def heal(self):
        self.cut_off, self.loss, self.max_delay_ms = set(), 0, 100

    def has_converged(self):
        return all(node.view.held == self.nodes[0].view.held for node in self.nodes) and all(
            subject.id in node.view.held and node.view.status(subject) == self.final_status(subject)
            for node in self.nodes
            for subject in self.subjects
        )

    def final_status(self, subject):
        return (
            "rejected" if subject.id in self.bad else "canonical" if subject.kind == "paper" else "promoted"
        )
