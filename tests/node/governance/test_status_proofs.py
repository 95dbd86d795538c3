"""Proofs that a real store exports, and that the command checks."""

import asyncio
import copy
import json
import shutil

import pytest
from typer.testing import CliRunner

from cli.demo.process import wait_until
from cli.main import app
from consensus import ledger
from consensus.confirmation import pin_of
from node.base.home import Home
from node.base.home_files import read_network
from node.recovery.exports import Exporter
from node.store.ingest import Ingest
from node.store.opening import open_store
from protocol.ballot import Precommit, Proposal
from protocol.invite import Invite
from protocol.motion import Motion, Removal
from protocol.review import Review
from protocol.withdrawal import Withdrawal
from storage import export, proof_file
from storage.memory import MemoryCache
from storage.tiered_reader import TieredReader
from tests.sim.simulator import World
from tests.support.daemons import NO_SANDBOX, start_connected
from tests.support.samples import key, paper_text
from tests.support.scene import UPDATE, Seated


class Prover:
    """Exports proofs from a store with a view's records, and checks them."""

    def __init__(self, folder):
        self.folder, self._stores = folder, {}

    def export(self, view, *subjects):
        home, stored = self._stores.get(view) or (Home(self.folder / str(len(self._stores))), 0)
        self._stores[view] = home, len(view.log)
        home.path.mkdir(exist_ok=True)

        async def write():
            async with open_store(home) as writer:
                ingest = Ingest(writer, memory := MemoryCache(0), view.network, key("mirror"))
                await ingest.submit(view.log[stored:])
                exporter = Exporter(ingest, TieredReader(writer.local, memory, ingest.backfill))
                return [b"".join([part async for part in await exporter.proof(one.id)]) for one in subjects]

        proofs = asyncio.run(write())
        return proofs if len(proofs) > 1 else proofs[0]

    def run(self, proof, *flags):
        (self.folder / "proof").write_bytes(proof)
        return CliRunner().invoke(app, ["proof", "verify", str(self.folder / "proof"), *flags])

    def verify(self, proof, pin):
        result = self.run(proof, "--invite" if pin.startswith("clawnode") else "--network", pin, "--json")
        return json.loads(result.stdout) | {"exit": result.exit_code}

    def outcome(self, proof, pin):
        found = self.verify(proof, pin)
        assert found["valid"] == (found["exit"] == 0)
        return found["exit"], found["confirmation"].partition(":")[0] if "status" in found else found["error"]

    def read(self, proof):
        (self.folder / "proof").write_bytes(proof)
        return proof_file.read_proof(self.folder / "proof")

    def rewritten(self, proof, keep=lambda record: True, add=(), hashes=list):
        read = self.read(proof)
        records = {one.id: one.raw for one in (*filter(keep, read.records), *add)}
        head = proof_file.heading(read.network, read.subject, list(records), hashes(read.hashes))
        return head + b"".join(export.record_line(*pair) for pair in records.items())


@pytest.fixture
def prover(tmp_path):
    return Prover(tmp_path)


def invite_to(view, **changes):
    charter, amendment = pin_of(view)
    invite = Invite(network=view.network, charter=charter, amendment=amendment, addresses=[])
    return invite.model_copy(update=changes).as_text()


def seal(scene, count=1):
    for _ in range(count):
        paper = scene.judge(scene.paper(), "accept", 3)
        scene.settle()
    return paper


def amend(scene, **changes):
    scene.move(**changes)
    scene.settle()


def accept(scene, subject, evidence=None, family=None):
    basis, fields = scene.view.ledger.basis(family), {"subject": subject.id, "about": subject.kind}
    review = Review(**fields, basis=basis, verdict="accept", rules="t/1", reasons=[], evidence=evidence or {})
    scene.view.add(subject, *(scene.sign(review, one) for one in scene.active_set[:3]))
    scene.settle()
    return subject


def promote(scene, evidence=None):
    return accept(scene, scene.sign(UPDATE), evidence, UPDATE.family)


def remove(scene, update, *, alone):
    charter, mover = scene.view.ledger.charter, scene.active_set[0]
    deed = {"revert": update.id}
    if alone:
        scene.view.add(twin := scene.sign(scene.charter.body.model_copy(update={"replaces": charter}), mover))
        deed = {"amend": twin.id, "removes": Removal(updates=[update.id], height=scene.view.ledger.height)}
    accept(scene, scene.sign(Motion(charter=charter, **deed), mover))


def branch(scene):
    """The same keys and history, from which another history can go on."""
    other = copy.copy(scene)
    other.view = type(scene.view)(scene.id).add(*scene.view.log)
    return other


def at(height):
    return lambda record: getattr(record.body, "height", None) == height


def test_a_proof_at_height_1000_is_within_16_kb_of_one_at_height_10(prover):
    sizes = []
    for height in (10, 1000):
        scene = Seated(protocol=2)
        update, early = promote(scene), seal(scene)
        for step in range(3):
            seal(scene, (height - 6) // 3 + (step == 0) * ((height - 6) % 3))
            amend(scene)
        late = seal(scene)
        assert scene.view.ledger.height == height
        proofs = prover.export(scene.view, update, early, late)
        found = [prover.verify(one, invite_to(scene.view)) for one in proofs]
        assert [(one["status"], one["as_of"], one["confirmed"]) for one in found] == [
            ("promoted", height, True),
            ("canonical", 2, True),
            ("canonical", height, False),
        ]
        sizes.append(list(map(len, proofs)))
    assert all(abs(long - short) < 16_000 for short, long in zip(*sizes, strict=True))


@pytest.mark.parametrize("protocols", [(1, 1), (1, 2), (2, 2)])
def test_a_proof_gives_what_the_node_says_after_a_troubled_history(prover, protocols):
    for seed in range(0, 16, 2):
        world = World(seed, protocols=protocols).run()
        view, subjects = world.honest[0].view, world.plot.papers + world.plot.updates
        for subject, proof in zip(subjects, prover.export(view, *subjects), strict=True):
            now, found = view.status_of(subject), prover.verify(proof, invite_to(view))
            assert (found.get("status"), found.get("score")) == (now.status, now.score), (seed, found)
            assert found["exit"] == 0 or view.protocol == 1
            assert {one["validator"] for one in found["reviews"]} == now.reviews.keys()


def test_a_proof_of_an_update_that_was_rolled_back_with_an_earlier_one_passes_a_later_amendment(prover):
    scene = Seated(protocol=2)
    first, second = promote(scene), promote(scene)
    remove(scene, first, alone=False)
    amend(scene)
    found = prover.verify(prover.export(scene.view, second), invite_to(scene.view))
    assert (found.get("status"), found["confirmed"]) == ("reverted", True)


def test_only_the_root_that_an_invite_pins_confirms(prover):
    scene = Seated(protocol=2)
    paper, founding = seal(scene, 2), invite_to(scene.view)
    before = prover.export(scene.view, paper)
    assert prover.outcome(before, founding) == prover.outcome(before, scene.id) == (0, "unconfirmed")
    seal(scene, 3)
    amend(scene)
    amended, later = invite_to(scene.view), seal(scene)
    assert prover.outcome(before, amended) == (0, "unconfirmed")
    scene.hand_over()
    newest, pending = seal(scene), scene.judge(scene.paper(), "accept", 2)
    proofs, retired = prover.export(scene.view, paper, later, newest, pending), invite_to(scene.view)
    for pin, confirmed in ((scene.id, 0), (founding, 0), (amended, 1), (retired, 2)):
        expected = [(0, "confirmed")] * confirmed + [(0, "unconfirmed")] * (4 - confirmed)
        assert [prover.outcome(one, pin) for one in proofs] == expected
    assert prover.outcome(before, retired) == (3, "unconfirmed")
    assert prover.outcome(proofs[0], invite_to(scene.view, amendment=None)) == (3, "unconfirmed")
    assert "unconfirmed" not in prover.run(proofs[0], "--network", retired).stdout
    assert "sound" not in prover.run(before, "--invite", retired).stdout


def test_under_protocol_1_nothing_is_confirmed_until_the_upgrade(prover):
    scene = Seated()
    paper = seal(scene, 2)
    amend(scene)
    assert prover.outcome(prover.export(scene.view, paper), invite_to(scene.view)) == (0, "unconfirmed")
    scene.hand_over()
    assert prover.outcome(prover.export(scene.view, paper), invite_to(scene.view)) == (3, "unconfirmed")
    amend(scene, protocol=2)
    assert prover.outcome(prover.export(scene.view, paper), invite_to(scene.view)) == (0, "confirmed")


class Forgery:
    """The founders seal another paper at height 3 after they have all been retired at height 6."""

    def __init__(self, prover):
        self.true = true = Seated(protocol=2)
        seal(true, 2)
        self.false = branch(true)
        self.paper = seal(true)
        seal(true, 2)
        known = len(true.view.log)
        true.hand_over()
        self.handover = true.view.log[known:]
        self.invite, self.proof = invite_to(true.view), prover.export(true.view, self.paper)
        self.forged = seal(self.false)


def test_retired_keys_cannot_decide_another_entry_at_an_old_height(prover):
    case = Forgery(prover)
    alone = prover.export(case.false.view, case.forged)
    assert prover.outcome(alone, case.invite) == (3, "unconfirmed")
    true_path = prover.read(case.proof).hashes
    spliced = prover.rewritten(alone, add=case.handover, hashes=lambda _: true_path)
    for pin in (case.invite, case.true.id):
        code, error = prover.outcome(spliced, pin)
        assert code == 1 and "commits to other entries" in error
    late = seal(case.false, 3)
    code, error = prover.outcome(prover.export(case.false.view, late), case.invite)
    assert code == 1 and "without the invite's amendment" in error


@pytest.mark.parametrize("is_true_charter", [True, False])
def test_retired_keys_cannot_forge_an_amendment_with_a_root_of_their_own(prover, is_true_charter):
    case = Forgery(prover)
    seal(case.false, 2)
    if is_true_charter:
        case.false.view.add(*(one for one in case.handover if one.kind not in ("proposal", "precommit")))
        case.false.settle()
        assert case.false.view.ledger.charter == case.true.view.ledger.charter
    else:
        amend(case.false)
    forged = prover.export(case.false.view, case.forged)
    code, error = prover.outcome(forged, case.invite)
    assert code == 1 and "forged" in error
    assert prover.outcome(forged, case.true.id) == (0, "unconfirmed")
    assert prover.outcome(forged, invite_to(case.true.view, amendment=None)) == (3, "unconfirmed")


def test_retired_keys_cannot_bring_the_true_charter_into_force_early(prover):
    case = Forgery(prover)
    case.false.view.add(*(one for one in case.handover if not at(6)(one)))
    case.false.settle()
    early = case.false.view.ledger
    assert (early.charter, early.height) == (case.true.view.ledger.charter, 4)
    code, error = prover.outcome(prover.export(case.false.view, case.forged), case.invite)
    assert code == 1 and "into force at height 4" in error


def test_retired_keys_cannot_decide_an_entry_after_the_amendment(prover):
    case = Forgery(prover)
    late = seal(case.false, 4)
    records = [
        one for one in case.false.view.log if at(7)(one) or getattr(one.body, "subject", "") == late.id
    ]
    proof = prover.rewritten(case.proof, add=[late, *records]).replace(
        f"subject {case.paper.id}".encode(), f"subject {late.id}".encode()
    )
    assert "height 7 was decided" in prover.outcome(proof, case.invite)[1]


@pytest.mark.parametrize(
    ("hashes", "cause"),
    [
        (lambda path: path[::-1], "commits to other entries"),
        (lambda path: [*path[:-1], path[-1][::-1]], "commits to other entries"),
        (lambda path: path[:-1], "lacks hashes"),
        (lambda path: [*path, path[0]], "more hashes"),
    ],
)
def test_a_spliced_path_proves_nothing(prover, hashes, cause):
    case = Forgery(prover)
    assert prover.outcome(prover.rewritten(case.proof), case.invite) == (0, "confirmed")
    assert cause in prover.outcome(prover.rewritten(case.proof, hashes=hashes), case.invite)[1]


def test_an_omitted_amendment_is_noticed(prover):
    scene = Seated(protocol=2)
    amend(scene)
    scene.hand_over()
    paper = seal(scene)
    proof = prover.export(scene.view, paper)
    for height in (1, 2):
        for pin in (scene.id, invite_to(scene.view)):
            assert prover.outcome(prover.rewritten(proof, lambda one, h=height: not at(h)(one)), pin)[0] == 1


def test_two_entries_at_one_height_prove_nothing(prover):
    scene = Seated(protocol=2)
    paper = scene.judge(scene.paper(), "accept", 3)
    rival = Proposal(height=1, round=0, entry=ledger.next_entry(scene.view).model_dump() | {"other": 1})
    votes = [scene.sign(Precommit(height=1, round=0, value=rival.value), one) for one in range(3)]
    scene.settle()
    proof = prover.rewritten(prover.export(scene.view, paper), add=[scene.sign(rival, 1), *votes])
    assert "two entries" in prover.outcome(proof, scene.id)[1]


@pytest.mark.parametrize(("protocol", "alone"), [(1, False), (2, False), (2, True)])
def test_an_update_is_shown_as_promoted_only_as_far_as_no_removal_can_be_hidden(prover, protocol, alone):
    scene = Seated(protocol)
    kept, named, follower = (promote(scene) for _ in range(3))
    seal(scene, 2)
    remove(scene, named, alone=alone)
    seal(scene, 2)
    proofs = prover.export(scene.view, kept, named, follower)
    found = [prover.verify(one, scene.id) for one in proofs]
    statuses = [("promoted", 8), ("reverted", 6), ("promoted", 8) if alone else ("reverted", 6)]
    assert [(one["status"], one["as_of"]) for one in found] == statuses
    tip = list(filter(at(8), scene.view.log))
    hidden = prover.verify(prover.rewritten(proofs[1], lambda one: not at(6)(one), add=tip), scene.id)
    assert (hidden["status"], hidden["as_of"]) == ("promoted", 2)


def test_under_protocol_1_an_old_updates_proof_stays_short_and_claims_less(prover):
    scene = Seated()
    update = promote(scene)
    size = len(prover.export(scene.view, update))
    seal(scene, 17)
    proof = prover.export(scene.view, update)
    assert (len(proof), prover.verify(proof, scene.id)["as_of"]) == (size, 1)


def test_a_proof_that_leaves_out_a_papers_seal_says_nothing_of_later_heights(prover):
    scene = Seated(protocol=2)
    seal(scene)
    paper = seal(scene)
    scene.view.add(scene.sign(Withdrawal(paper=(other := seal(scene)).id)))
    amend(scene)
    proof, withdrawn = prover.export(scene.view, paper, other)
    assert prover.verify(withdrawn, invite_to(scene.view))["status"] == "withdrawn"
    unsealed = prover.rewritten(withdrawn, add=[paper]).replace(
        f"subject {other.id}".encode(), f"subject {paper.id}".encode()
    )
    found = prover.verify(unsealed, invite_to(scene.view))
    assert (found["status"], found["as_of"], found["confirmed"]) == ("mempool", 0, False)
    assert prover.verify(proof, scene.id)["as_of"] == 2


def test_an_update_under_review_has_its_status_on_a_basis_that_the_proof_leaves_out(prover):
    scene = Seated(protocol=2)
    first, update = promote(scene), scene.sign(UPDATE)
    scene.view.add(update, *(scene.review(one, update, updates=[first.id]) for one in range(2)))
    assert prover.verify(prover.export(scene.view, update), scene.id)["status"] == "verified"


def test_it_prints_what_was_checked_and_what_could_not_be(prover):
    scene = Seated(protocol=2)
    unasked = {"text": "B", "verdict": "unchecked", "cause": "could_not_ask", "reason": ""}
    evidence = {
        "numbers": {"reproduced": 4, "unchecked": 1, "figures": 9, "unbound": 4},
        "results": [{"text": "1", "target": "a", "verdict": "unchecked", "reason": "no \x1b[2Jscipy"}],
        "references": [{"text": "A", "verdict": "verified", "reason": ""}, unasked],
        "proofs": [{"verdict": "proved", "reason": ""}, {"verdict": "unchecked", "reason": "no Mathlib"}],
        "code": "ran",
    }
    tasks = [{"task": "a", "effect": "improves"}, {"task": "b", "effect": "unchecked", "cause": "no data"}]
    gate = {"replay": {"before": "2", "after": "1"}, "tasks": tasks, "mean_gain": "0.25"}
    proofs = prover.export(scene.view, accept(scene, scene.paper(), evidence), promote(scene, gate))
    paper = prover.run(proofs[0], "--network", scene.id).stdout
    checked, unchecked = " ".join(paper.split()).split("not checked")
    for line in ("numbers 3 validators 4 reproduced", "references 3 validators 1 verified", "1 proved"):
        assert line in checked
    for line in ("4 of 9 are bound to no run", "1: the databases could not be asked", "1: no Mathlib"):
        assert line in unchecked
    assert "malformed: code" in unchecked and "scipy" in unchecked and "\x1b" not in paper
    found = prover.verify(proofs[1], scene.id)
    assert [one["finding"] for one in found["checked"]] == [
        "replayed on its source task, where the error goes from 2 to 1",
        "mean gain: +25.0%",
        "1 improves",
    ]
    assert [(one["finding"], len(one["validators"])) for one in found["not_checked"]] == [("1: no data", 3)]


def test_a_damaged_or_huge_file_or_a_bad_invite_is_refused_with_the_cause(prover, monkeypatch):
    case = Forgery(prover)
    proof, head = case.proof, case.proof[: case.proof.index(b"\nid ")]
    assert prover.outcome(proof.replace(b"\n", b"\r\n"), case.invite) == (0, "confirmed")
    for cut in range(0, len(proof) - 1, 499):
        assert prover.outcome(proof[:cut], case.invite)[0] == 1
    for content, cause in [
        (b"\xff" * 1000, "not a file that"),
        (proof.replace(b"export 1", b"export 2"), "later version"),
        (proof[: proof.rindex(b"record ")], "cut short"),
        (proof + proof.splitlines()[-1], "altered"),
        (head + f"\nid {case.paper.id}".encode() * 1000, "altered"),
        (head + b"\nhash %064d" % 0 * (proof_file.MAX_PROOF_RECORDS + 1), "more than 200,000"),
    ]:
        assert cause in prover.outcome(content, case.invite)[1]
    assert "cut short" in prover.outcome(proof, case.invite[:-9])[1]
    assert "another network" in str(
        prover.run(proof, "--invite", case.invite, "--network", case.paper.id).exception
    )
    assert prover.run(proof).exit_code == 2
    monkeypatch.setattr(proof_file, "MAX_PROOF_BYTES", len(proof) - 1)
    assert "the limit for a proof" in prover.outcome(proof, case.invite)[1]


def test_a_retired_validators_copy_of_its_home_forges_nothing_for_one_who_has_an_invite(daemons, prover):
    founder, heir = start_connected(daemons.testnet(1, 1, **NO_SANDBOX))
    paper = founder.await_status("papers", founder.publish(paper_text("true")), "canonical")["id"]
    founder.stop()
    ghost = daemons.new("ghost", **NO_SANDBOX)
    shutil.copytree(founder.home.path, ghost.home.path)
    founder.up()
    motion = founder.post("/v1/motions", {"add": [heir.key.did], "remove": [founder.key.did]}).json["id"]
    for node in (founder, heir):
        node.await_status("motions", motion, "open")
        node.post(f"/v1/motions/{motion}/answer", {"verdict": "accept"})
    heir.await_status("motions", motion, "carried")
    proof, invite = heir.http("GET", f"/v1/proofs/{paper}").body, heir.in_process("invite").split()[-1]
    assert prover.outcome(proof, invite) == (0, "confirmed")
    wait_until(lambda: read_network(heir.home).amendment, "the pin to move")
    for node in (founder, heir):
        node.stop()
    assert prover.outcome(proof, heir.in_process("invite").split()[-1]) == (0, "confirmed")
    forged = ghost.up().await_status("papers", ghost.publish(paper_text("forged")), "canonical")["id"]
    code, error = prover.outcome(ghost.http("GET", f"/v1/proofs/{forged}").body, invite)
    assert code == 1 and "forged" in error
