"""Draws a task's instances from a seed. Anyone with the seed and the data draws the same ones."""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from protocol.task import Mask, RollingOrigin, Task

Series = list[float | None]

MIN_SERIES_SAMPLES = 20
MAX_HISTORY_SAMPLES = 10_000
MAX_MAGNITUDE = 1e50


class Undrawable(Exception):
    """The series is too short, or too empty, for the task's rule."""


@dataclass(frozen=True)
class Instance:
    # What the workflow is given. The answer never enters the sandbox.
    inputs: dict[str, Any]
    # The output port that is scored, and its right values: None where nothing is scored.
    port: str
    answer: Series
    # The factor by which the series was rescaled. Errors are divided by it.
    scale: float


def draw(task: Task, series: Series, seed: str) -> Iterator[Instance]:
    known = [value for value in series if value is not None]
    if len(known) < MIN_SERIES_SAMPLES:
        raise Undrawable(f"the series has {len(known)} values, and a task needs {MIN_SERIES_SAMPLES}")
    if max(map(abs, known)) > MAX_MAGNITUDE:
        raise Undrawable(f"the series has a value beyond {MAX_MAGNITUDE:g}")
    spread = (max(known) - min(known)) or 1.0
    uniform = _uniform(seed, task.name).__next__
    rule = task.draw
    cut = (
        _origins(rule, series, uniform) if isinstance(rule, RollingOrigin) else _masks(rule, series, uniform)
    )
    for _ in range(task.instances):
        # A different disguise for each instance, so that a table of the public values is no help.
        scale, shift = 0.5 + 1.5 * uniform(), spread * (1 + 2 * uniform())
        yield cut(lambda values, a=scale, b=shift: [None if x is None else a * x + b for x in values], scale)


def _uniform(seed: str, task: str) -> Iterator[float]:
    """Numbers in [0, 1), defined without reference to any language's generator."""
    for counter in itertools.count():
        digest = hashlib.sha256(f"{seed}/{task}/{counter}".encode()).digest()
        yield (int.from_bytes(digest[:8]) >> 11) / 2**53


_Cut = Callable[[Callable[..., Series], float], Instance]


def _origins(rule: RollingOrigin, series: Series, uniform: Callable[[], float]) -> _Cut:
    history = _carried_forward(series)
    origins = [
        origin
        for origin in range(len(series) // 2, len(series) - rule.horizon + 1)
        if history[origin - 1] is not None and series[origin] is not None
    ]
    if not origins:
        raise Undrawable(f"the second half of the series is too short for a horizon of {rule.horizon}")
    first = next(index for index, value in enumerate(series) if value is not None)
    period = None if rule.period is None else float(rule.period)
    # A whole period is an int, so that it can be used as an index.
    period = int(period) if period is not None and period.is_integer() else period

    def cut(disguised: Callable[..., Series], scale: float) -> Instance:
        origin = origins[int(uniform() * len(origins))]
        past = disguised(history[max(first, origin - MAX_HISTORY_SAMPLES) : origin])
        inputs = {"history": past, "horizon": rule.horizon, "period": period}
        return Instance(inputs, "forecast", disguised(series[origin : origin + rule.horizon]), scale)

    return cut


def _carried_forward(series: Series) -> Series:
    """Fills gaps from the past alone. Interpolating would let an answer leak into its history."""
    filled = series[:1]
    for value in series[1:]:
        filled.append(filled[-1] if value is None else value)
    return filled


def _masks(rule: Mask, series: Series, uniform: Callable[[], float]) -> _Cut:
    window = min(rule.window, len(series))
    counts = [0, *itertools.accumulate(value is not None for value in series)]
    # Both ends are known and stay visible, so that every gap lies between two values.
    starts = [
        start
        for start in range(len(series) - window + 1)
        if series[start] is not None
        and series[start + window - 1] is not None
        and counts[start + window] - counts[start] >= MIN_SERIES_SAMPLES // 2
    ]
    if not starts:
        raise Undrawable(f"no window of {window} samples has enough values, with one at each end")

    def cut(disguised: Callable[..., Series], scale: float) -> Instance:
        start = starts[int(uniform() * len(starts))]
        truth = disguised(series[start : start + window])
        inside = [index for index in range(1, window - 1) if truth[index] is not None]
        hidden = set(sorted(inside, key=lambda _: uniform())[: max(1, len(inside) * rule.hidden // 10)])
        values = [None if index in hidden else value for index, value in enumerate(truth)]
        answer = [value if index in hidden else None for index, value in enumerate(truth)]
        return Instance({"values": values}, "filled", answer, scale)

    return cut
