"""Runs a paper once, and reads its numbers out of what it wrote. This is called in a worker process."""

import bisect
import contextlib
import itertools
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from protocol.api.checks import CodeResult, SuggestedBinding
from protocol.markdown.bound_numbers import Target
from verify.paper.numbers.disturbing import Disturbance, Disturbed, disturb
from verify.paper.numbers.outputs import (
    UnreadableOutput,
    is_text_at,
    parts_in,
    read_output,
    value_at,
    values_in,
)
from verify.paper.numbers.printed import Number, Printed, read_printed
from verify.paper.numbers.recent_runs import run_for
from verify.paper.numbers.stated import Figure
from verify.sandbox.analysis import Analysis, Conditions
from verify.sandbox.backends import BackendChoice

_MAX_SEARCHED_VALUES = 100_000
_MAX_SUGGESTIONS = 200
# A figure with more values than this within its last digit points to none of them.
_MAX_NEAR_VALUES = 20


@dataclass(frozen=True)
class Trial:
    """How one run is made."""

    conditions: Conditions = field(default_factory=Conditions)
    disturbance: Disturbance | None = None
    # The files to disturb, and the values whose cells are held.
    data: frozenset[str] = frozenset()
    held: Sequence[float] = ()
    # The figures for which to suggest a binding.
    unbound: Sequence[Figure] = ()
    # Stands for the paper's text. A run that was made for another text may serve for this one.
    text_id: str | None = None


@dataclass(frozen=True)
class Observation:
    steps: list[CodeResult]
    # A target is absent if the run gave no number there. Its `file` is a path from the root.
    values: dict[Target, Number] = field(default_factory=dict)
    # Those that hold text with digits in it, which is not one number.
    texts: frozenset[Target] = frozenset()
    # Why an output could not be read, by its path. Those in `written` could.
    unreadable: dict[str, str] = field(default_factory=dict)
    written: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    sets_seeds: bool = False
    is_unseeded: bool = False
    runtime: dict[str, str] = field(default_factory=dict)
    disturbed: Disturbed | None = None
    suggestions: list[SuggestedBinding] = field(default_factory=list)

    @property
    def trouble(self) -> CodeResult | None:
        """The first step that did not run to its end."""
        return next((step for step in self.steps if step.outcome != "ran"), None)


def observe(
    analysis: Analysis, targets: Sequence[Target], trial: Trial, sandbox: BackendChoice
) -> Observation | None:
    """Returns None, and runs nothing, if the trial is to disturb the paper and finds nothing to disturb."""
    disturbed = None
    if trial.disturbance:
        data = {path: analysis.files[path] for path in trial.data if path in analysis.files}
        disturbed = disturb(data, trial.disturbance, trial.held)
        if not (disturbed.files or trial.conditions.seed_shift):
            return None
        analysis = replace(analysis, files={**analysis.files, **disturbed.files})
        disturbed = replace(disturbed, files=dict.fromkeys(disturbed.files, b""))
    run = run_for(trial.text_id, analysis, trial.conditions, sandbox)
    values, texts, unreadable = dict[Target, Number](), set[Target](), {}
    # One file at a time, so that only one is in memory.
    for path in (wanted := run.outputs.keys() & set(analysis.outputs)):
        try:
            found = _found_in(
                read_output(path, run.outputs[path]), [one for one in targets if one.file == path]
            )
        except UnreadableOutput as error:
            unreadable[path] = str(error)
        else:
            values |= found[0]
            texts |= found[1]
    return Observation(
        steps=run.steps,
        values=values,
        texts=frozenset(texts),
        unreadable=unreadable,
        written=frozenset(wanted - unreadable.keys()),
        read=run.read,
        sets_seeds=run.sets_seeds,
        is_unseeded=run.is_unseeded,
        runtime=run.runtime,
        disturbed=disturbed,
        suggestions=list(
            itertools.islice(_suggestions(trial.unbound, run.outputs, analysis.folder), _MAX_SUGGESTIONS)
        ),
    )


def _found_in(output: Any, targets: list[Target]) -> tuple[dict[Target, Number], set[Target]]:
    values = {one: value for one in targets if (value := value_at(output, one)) is not None}
    return values, {one for one in targets if is_text_at(output, one)}


def _suggestions(
    figures: Sequence[Figure], outputs: Mapping[str, bytes], folder: str
) -> Iterator[SuggestedBinding]:
    parts = (parts_in(one, is_json=path.lower().endswith(".json")) for path, one in outputs.items())
    # With some of the output unread, no value would be known to be the only one that fits.
    if not figures or sum(parts) > _MAX_SEARCHED_VALUES:
        return
    found: list[tuple[Number, str]] = []
    for path in sorted(outputs):
        with contextlib.suppress(UnreadableOutput):
            found += values_in(posixpath.relpath(f"/{path}", f"/{folder}"), read_output(path, outputs[path]))
    found.sort(key=lambda one: float(one[0]))
    for figure in figures:
        with contextlib.suppress(ValueError):
            [target] = itertools.islice(_fitting(read_printed(figure.text), found), 2)
            yield SuggestedBinding(text=figure.text, line=figure.line, target=target)


def _fitting(printed: Printed | None, found: list[tuple[Number, str]]) -> Iterator[str]:
    """A bound such as `< .001` fits too much to point to one value."""
    if printed is None or printed.relation:
        return
    for scale in printed.scales:
        low, high = (
            bisect.bisect_left(found, (printed.value + side * printed.step) / scale, key=lambda one: one[0])
            for side in (-1, 1)
        )
        if high - low > _MAX_NEAR_VALUES:
            raise ValueError("too many values are near it")
        yield from (found[place][1] for place in range(low, high) if printed.fits(found[place][0]))
