"""Says what the validators checked and what they could not, from the evidence in a proof's reviews."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from consensus.lifecycle import reference_checks, status_of, with_verdict
from consensus.proof import Proved
from protocol.challenge import Challenge
from protocol.evidence import UNREADABLE, NumberCounts, ReferenceRow, ReviewEvidence, read_evidence
from protocol.gain_text import named_tasks, summary
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import REFERENCES, Review
from protocol.text import clipped, counted

# A faulty validator may sign long texts, and any number of different ones.
_MAX_FINDING_CHARS = 300
_MAX_CAUSES = 3
_NO_REFERENCE = {
    "could_not_ask": "the databases could not be asked",
    "not_listed": "no database lists such works",
}


class Statement(BaseModel):
    """What some validators signed about one part of the work."""

    part: str
    finding: str
    validators: list[str]


class _Said(NamedTuple):
    is_checked: bool
    part: str
    finding: str


def statements(proved: Proved, records: Mapping[str, Record]) -> tuple[list[Statement], list[Statement]]:
    """What was checked, and what was not. Validators that found the same share a statement."""
    givers: dict[_Said, set[str]] = {}
    for validator, said in _all_said(proved, records):
        finding = clipped(said.finding, _MAX_FINDING_CHARS)
        givers.setdefault(said._replace(finding=finding), set()).add(validator)
    parts = list(dict.fromkeys(said.part for said in givers))
    found: dict[bool, list[Statement]] = {True: [], False: []}
    for said in sorted(givers, key=lambda one: (parts.index(one.part), -len(givers[one]))):
        statement = Statement(part=said.part, finding=said.finding, validators=sorted(givers[said]))
        found[said.is_checked].append(statement)
    return found[True], found[False]


def _all_said(proved: Proved, records: Mapping[str, Record]) -> Iterator[tuple[str, _Said]]:
    view, state, now = proved.view, proved.state, proved.status
    checks = reference_checks(view, state, now.basis)
    later = {one.validator: one.review for one in checks if one.about == REFERENCES}
    for validator, one in sorted(now.reviews.items()):
        for said in _of_review(records[one.review].body_as(Review)):
            if said.part != "references" or validator not in later:
                yield validator, said
    for validator, review in later.items():
        evidence = read_evidence(records[review].body_as(Review).evidence)
        for said in _of_references("references", evidence.references, evidence.references_left_out):
            yield validator, said._replace(finding=f"{said.finding} (looked up later)")
    for challenge in state.refuted_by:
        ground = records[challenge].body_as(Challenge).ground
        reviews = status_of(view, view.subject_state(challenge)).reviews
        for one in with_verdict("accept", reviews):
            yield one.validator, _Said(True, "challenge", f"upheld, on the ground `{ground}`")


def _of_review(review: Review) -> Iterator[_Said]:
    evidence, reason = read_evidence(review.evidence), next(iter(review.reasons), "it gave no reason")
    if review.verdict == "abstain":
        yield _Said(False, "verdict", f"abstained: {reason}")
        return
    if review.verdict == "reject":
        yield _Said(True, "verdict", f"rejected: {reason}")
    yield from _of_paper(evidence) if review.about == Paper.kind else _of_gate(evidence)
    if evidence.unreadable:
        yield _Said(False, "evidence", f"malformed: {', '.join(evidence.unreadable)}")


def _of_paper(evidence: ReviewEvidence) -> Iterator[_Said]:
    yield from _of_numbers(evidence)
    yield from _of_references("references", evidence.references, evidence.references_left_out)
    if not evidence.references and not evidence.references_left_out:
        yield _Said(False, "references", "none was looked up")
    yield from _of_references("identifiers", evidence.identifiers, evidence.identifiers_left_out)
    yield from _tally(
        "Lean", [(one.verdict, one.reason) for one in evidence.proofs], evidence.proofs_left_out
    )
    yield from _tally("Python", [(one.outcome, one.reason) for one in evidence.code], evidence.code_left_out)
    if judges := sum(bool(one.scores) for one in evidence.judges):
        yield _Said(True, "judges", f"{counted(judges, 'model')} scored it")
        if doubts := sum(one.code_matches_text == "no" for one in evidence.judges):
            yield _Said(
                True, "judges", f"{doubts} of them found that its code does not do what its text says"
            )
    else:
        yield _Said(False, "judges", "no model scored it")


def _of_numbers(evidence: ReviewEvidence) -> Iterator[_Said]:
    counts = evidence.numbers or NumberCounts()
    found = {name: getattr(counts, name) for name in ("contradicted", "reproduced", "asserted", "unstable")}
    if any(found.values()):
        yield _Said(True, "numbers", _counts(found))
    if counts.unchecked:
        causes = _causes(one.reason for one in evidence.results if one.verdict == "unchecked")
        yield _Said(False, "numbers", f"{counts.unchecked:,}: {causes}")
    if counts.unbound:
        yield _Said(False, "numbers", f"{counts.unbound:,} of {counts.figures:,} are bound to no run")
    elif not counts.unchecked and not any(found.values()):
        yield _Said(False, "numbers", "none was computed again")


def _of_references(part: str, rows: Sequence[ReferenceRow], left_out: int) -> Iterator[_Said]:
    results = [
        ("retracted" if one.retracted else one.verdict, _NO_REFERENCE.get(one.cause or "", one.reason))
        for one in rows
    ]
    return _tally(part, results, left_out)


def _of_gate(evidence: ReviewEvidence) -> Iterator[_Said]:
    if replay := evidence.replay:
        change = f"from {replay.before or 'a failure'} to {replay.after}"
        yield _Said(True, "gate", f"replayed on its source task, where the error goes {change}")
    results = [(one.effect, one.cause or "") for one in named_tasks(evidence)]
    yield from _tally("gate, by task", results, 0)
    if whole := summary(evidence):
        yield _Said(True, "gate", "; ".join(f"{label}: {value}" for label, value in whole))
    elif not results:
        yield _Said(False, "gate", "it was run on no other task" if replay else "the review shows no run")


def _tally(part: str, results: Sequence[tuple[str, str]], left_out: int) -> Iterator[_Said]:
    """`results` are each row's verdict and its reason."""
    if found := Counter(word for word, _ in results if word not in ("unchecked", UNREADABLE)):
        yield _Said(True, part, _counts(dict(sorted(found.items()))))
    if reasons := [why if word == "unchecked" else word for word, why in results if word not in found]:
        yield _Said(False, part, f"{len(reasons):,}: {_causes(reasons)}")
    if left_out:
        yield _Said(False, part, f"the review had no room to say what became of {left_out:,} more")


def _counts(found: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in found.items() if count)


def _causes(reasons: Iterable[str | None]) -> str:
    commonest = Counter(filter(None, reasons)).most_common(_MAX_CAUSES)
    return "; ".join(reason for reason, _ in commonest) or "the review gives no cause"
