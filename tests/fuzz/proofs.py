"""What others vouch for: a review's evidence, as a map; a short proof, as a list of edits; or a file's bytes.

In a proof, one validator of four is faulty, and signs anything. A file is read as a proof and as a snapshot.
"""

import contextlib
import functools
import json
import tempfile
from pathlib import Path

from cli.admin.proof_evidence import statements
from consensus.confirmation import confirm
from consensus.proof import check_proof
from node.http.pages.gains import chart_of
from node.http.pages.paper_evidence import combine
from protocol.api.subjects import ReviewReport
from protocol.encoding import decode, encode
from protocol.errors import Invalid
from protocol.evidence import read_evidence
from protocol.gain_text import summary
from protocol.invite import read_invite
from protocol.limits import MAX_RECORD_BYTES
from protocol.record import parse
from storage import export, proof_file
from storage.private.snapshot import Cipher, Head
from tests.fuzz import trees
from tests.fuzz.material import words
from tests.node.governance import test_status_proofs as steps
from tests.support.faulty_evidence import released_evidence
from tests.support.samples import envelope
from tests.support.scene import Seated

LIMIT = MAX_RECORD_BYTES
MAX_BYTES = 16 * 1024

_CIPHER = Cipher.of(bytes(32))
_HEAD = Head(run="a", time=1, seen={"b": 1}, parts={"files": ["c"]})
_RESULTS = {
    "results": [{"text": "0.5", "target": "r.json#/a", "line": 3, "verdict": "unchecked", "reason": "a"}],
    "numbers": {"reproduced": 1, "unchecked": 1, "figures": 3, "unbound": 1},
    "runtime": {"python": "3.11"},
    "judges": [{"judge": "1", "scores": {"novelty": 500}, "code_matches_text": "no"}],
    "test": {"text": "0.5", "target": "r.json#/a", "verdict": "contradicted", "got": "0.6"},
    "groups": [{"group": "fresh", "tasks": 3, "gain": "0.1", "standard_error": "0.01"}],
    "tasks": [{"task": "a", "effect": "improves", "origin": "mixed", "gain": "0.1"}],
}


@functools.cache
def _ledger():
    """A ledger with amendments and removals, an invite to it, and the proofs that a node exports from it."""
    scene = Seated(protocol=2)
    subjects = [steps.promote(scene), steps.seal(scene, 2), scene.judge(scene.paper(), "reject", 3)]
    steps.amend(scene)
    subjects += [steps.promote(scene), steps.seal(scene, 2)]
    steps.remove(scene, subjects[0], alone=False)
    subjects += [steps.promote(scene), steps.promote(scene)]
    steps.remove(scene, subjects[-1], alone=True)
    steps.amend(scene)
    subjects += [steps.seal(scene), scene.judge(scene.paper(), "accept", 1)]
    with tempfile.TemporaryDirectory() as folder:
        prover = steps.Prover(Path(folder))
        proofs = list(map(prover.read, prover.export(scene.view, *subjects)))
    return scene, read_invite(steps.invite_to(scene.view)), proofs


def seeds():
    scene, _, proofs = _ledger()
    signed = {one.kind: decode(decode(one.raw)[0]) for one in scene.view.log}
    forged = [signed[kind] for kind in ("review", "proposal", "precommit", "motion", "charter")]
    edits = [[place, [], [], [], forged[place % len(forged)]] for place in range(len(proofs))]
    edits += [[place, *one, {}] for place in range(len(proofs)) for one in ([[], [], []], [[3], [7], [0]])]
    evidence = list({tuple(one): one for one in released_evidence()}.values())
    files = [_written(proofs[-1]), _CIPHER.encrypt_head(_HEAD)]
    return [*map(encode, [*edits, *evidence, _RESULTS]), *files]


def dictionary():
    return [*words("protocol/evidence.py", "storage/proof_file.py"), "nan", "inf", "1e999"]


@functools.cache
def _donors():
    payloads = [decode(decode(one.raw)[0]) for one in _ledger()[0].view.log if one.kind != "update"]
    return list(trees.places([*payloads, *filter(None, map(trees.tree_of, seeds()))]))


def mutate(data, rng, mutate_bytes):
    match trees.tree_of(data):
        case [_, list(), list(), list(), _] as edits if rng.random() < 0.4:
            rng.choice(edits[1:4]).append(rng.randrange(256))
            return encode(edits)
    return trees.mutated(data, rng, mutate_bytes, _donors())


pump = trees.pumped


def target(data):
    match trees.tree_of(data):
        case dict() as signed:
            _evidence(signed)
        case [int() as place, list() as dropped, list() as added, list() as unhashed, dict() as forged]:
            if all(type(one) is int for one in dropped + added + unhashed):
                _proof(place, dropped, added, unhashed, forged)
        case _:
            _file(data)


def _evidence(signed):
    evidence = read_evidence(signed)
    review = ReviewReport(
        id="a", validator="b", verdict="accept", reasons=[], score=None, rules=None, evidence=evidence
    )
    json.loads(review.model_dump_json())
    combine([review], [], 1)
    summary(evidence)
    chart = chart_of([review])
    assert all(0 <= chart.x(gain) <= 100 for task in chart.tasks for gain in task.gains)


def _without(items, places):
    places = {one % len(items) for one in places} if items else ()
    return [one for place, one in enumerate(items) if place not in places]


def _proof(place, dropped, added, unhashed, forged):
    scene, invite, proofs = _ledger()
    proof, view, faulty = proofs[place % len(proofs)], scene.view, scene.keys[0]
    records = _without(proof.records, dropped) + [view.log[one % len(view.log)] for one in added]
    with contextlib.suppress(Invalid):
        records.append(parse(envelope(forged | {"signer": faulty.did, "host": faulty.did}, faulty)))
    try:
        proved = check_proof(proof.network, proof.subject, records, _without(proof.hashes, unhashed))
        confirm(proved, invite)
    except Invalid:
        assert dropped or added or unhashed or len(records) > len(proof.records)
        return
    statements(proved, {one.id: one for one in records})
    # It may leave out what came later, but shows nothing that did not happen.
    state, now = view.subject_state(proof.subject), view.status_of(proved.subject)
    assert all(view.height(height).decided == entry for height, entry in proved.entries.items())
    assert proved.state.height in (None, state.height)
    if proved.status.status in ("canonical", "reverted", "refuted"):
        assert proved.status.status == now.status
    if proved.state.promoted_in and proved.status.status == "promoted" and state.removed_at:
        assert proved.as_of < state.removed_at


def _written(proof):
    head = proof_file.heading(proof.network, proof.subject, [one.id for one in proof.records], proof.hashes)
    return head + b"".join(export.record_line(one.id, one.raw) for one in proof.records)


def _file(data):
    assert _CIPHER.decrypt_head(data) in (None, _HEAD)
    assert _CIPHER.decrypt(_CIPHER.encrypt(data)) == data
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        try:
            proof = proof_file.read_proof(Path(file.name))
        except Invalid:
            return
    # Only its white space is free.
    assert _written(proof).split() == data.split()
