"""Reads a table as samples: features, and a target to predict from them."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from node.updates.tables.columns import Typed, classes_of, missing_words, of_words
from node.updates.tables.dates import seconds_of
from node.updates.tables.identifiers import is_identifier
from node.updates.tables.number_formats import Numbers, is_censored, is_sum, numeric_share, refuse_sentinels
from node.updates.tables.sheet import MAX_VALUES, Array, Column, Sheet, Unreadable, listed, too_large

MAX_FEATURES = 256
MAX_CATEGORIES = 16
# With this share of numbers, a column's words are mistakes. Classes such as 1, 2 and "more" are common.
_NUMERIC_FEATURE = 0.5
_NUMERIC_CLASSES = 0.95
_DASHES = re.compile(r"[-\u2010-\u2015\u2212]{2,}|[\u2010-\u2015\u2212]")
_HOW_TO_NAME = "name all the features that you want, with --feature or as `features` in the .toml file"


@dataclass(frozen=True)
class Samples:
    # Every column of the file. Its rows are those of the values below.
    sheet: Sheet
    features: list[Typed]
    target: Typed
    notes: list[str]
    are_named: bool
    # Whether the caller reads some columns itself, and so can do without features.
    has_other_inputs: bool


@dataclass(frozen=True)
class SampleTable:
    features: list[str]
    target: str
    classes: list[str] | None
    # Row by row: the features, and then the target.
    values: array[float]
    notes: list[str]
    # Where each row stands in its file, and whether that counts lines or rows.
    lines: list[int] = field(compare=False)
    unit: str = field(compare=False)
    # The classes as the file writes them.
    spellings: list[str] = field(compare=False)


def table_of(samples: Samples) -> SampleTable:
    notes, target, names, used, identifiers = list(samples.notes), samples.target, [], [], []
    for one in samples.features:
        if one.kind == "empty" or len(one.labels) > MAX_CATEGORIES:
            cause = "is empty" if one.kind == "empty" else f"holds more than {MAX_CATEGORIES} different texts"
            if samples.are_named:
                raise Unreadable(f"the column {one.name!r} {cause}. Remove it from the features")
            notes.append(f"the column {one.name!r} is left out: it {cause}")
        elif one.kind == "identifier":
            identifiers.append(one.name)
            notes.append(
                f"the column {one.name!r} is left out: it looks like an identifier. To use it, {_HOW_TO_NAME}"
            )
        else:
            names += [f"{one.name}={label}" for label in one.labels] or [one.name]
            used.append(one)
    is_bare = not (names or samples.has_other_inputs)
    if is_bare and identifiers:
        raise Unreadable(
            f"it has no features but identifiers: {listed(identifiers)}. To use one, {_HOW_TO_NAME}"
        )
    if is_bare:
        raise Unreadable(
            f"it has no features. A feature holds numbers, or at most {MAX_CATEGORIES} different texts"
        )
    if len(names) > MAX_FEATURES:
        raise Unreadable(f"it has more than {MAX_FEATURES} features, with one for each category. Name fewer")
    if len(samples.sheet) * (len(names) + 1) > MAX_VALUES:
        raise too_large()
    packed = array("d", np.column_stack([*map(_one_hot, used), target.values]).tobytes())
    # As numbers, classes are named with a decimal point.
    is_numeric = target.style.mark == ","
    classes = [label.replace(",", ".") if is_numeric else label for label in target.labels] or None
    return SampleTable(
        names,
        target.name,
        classes,
        packed,
        notes,
        samples.sheet.lines.tolist(),
        samples.sheet.unit,
        target.spellings() if classes else [],
    )


def _one_hot(feature: Typed) -> Array:
    values = (of_words(feature.column, []) if feature.kind == "date" else feature).values[:, None]
    return (
        np.where(np.isnan(values), np.nan, values == range(len(feature.labels))) if feature.labels else values
    )


def samples_of(
    sheet: Sheet,
    target_name: str,
    features: list[str] | None,
    without: Sequence[str],
    as_classes: bool,
    with_unanswered: bool,
) -> Samples:
    *chosen, last = _chosen(sheet, target_name, features, without)
    notes = list(sheet.notes)
    if with_unanswered and sheet.header_line is not None:
        sheet = _without_blank_rows(sheet)
    if not len(sheet):
        raise Unreadable("it has no rows of values")
    if not with_unanswered:
        sheet = _answered(sheet, sheet.columns[last], as_classes, notes)
    target = sheet.columns[last]
    if (share := numeric_share(target, with_units=not as_classes)) is None:
        raise _empty(target)
    if not as_classes and not share:
        remedy = f"Read {target.name!r} as classes, for classification, or name another target"
        raise target.fault(int(target.missing.argmin()), f"is not a number. {remedy}")
    if any(not (sheet.names[at] or sheet.columns[at].missing.all()) for at in chosen):
        notes.append("a column is left out: it has no name")
    chosen = [at for at in chosen if sheet.names[at]]
    identifiers = {at for at in chosen if features is None and is_identifier(sheet.columns[at])}
    role = _Target(last, as_classes, is_numeric=not as_classes or share >= _NUMERIC_CLASSES)
    sheet, (*inputs, answer) = _typed_columns(sheet, chosen, identifiers, notes, role)
    return Samples(
        sheet,
        inputs,
        classes_of(answer) if as_classes else answer,
        notes,
        features is not None,
        bool(without),
    )


def all_columns(sheet: Sheet, notes: list[str]) -> list[Typed]:
    """Those that have a name, of a table that has no target."""
    if sheet.header_line is not None:
        sheet = _without_blank_rows(sheet)
    if not (len(sheet) and any(sheet.names)):
        raise Unreadable("it has no rows of values")
    chosen = [at for at, name in enumerate(sheet.names) if name]
    return _typed_columns(sheet, chosen, {at for at in chosen if is_identifier(sheet.columns[at])}, notes)[1]


class _Target(NamedTuple):
    at: int
    has_classes: bool
    is_numeric: bool


def _typed_columns(
    sheet: Sheet, chosen: list[int], identifiers: set[int], notes: list[str], target: _Target | None = None
) -> tuple[Sheet, list[Typed]]:
    """The sheet without a row of totals, and the chosen columns followed by the target."""
    numeric = {at for at in chosen if _is_numeric(sheet.columns[at])}
    parsed = sorted(numeric - identifiers) + ([target.at] if target and target.is_numeric else [])
    if len(sheet) * len(parsed) > MAX_VALUES:
        raise too_large()
    numbers = dict(zip(parsed, _numbers([sheet.columns[at] for at in parsed], sheet.separator), strict=True))
    measured = [one for at, one in numbers.items() if not (target and target.has_classes and at == target.at)]
    rows = slice(None)
    if sheet.header_line is not None and _ends_in_a_total(measured):
        notes.append(f"{sheet.unit} {sheet.lines[-1]} is left out, as the total of the rows above it")
        sheet = sheet.take(rows := slice(-1))
    for one in measured:
        with _within(one.column):
            refuse_sentinels(one.column, one.values[rows])

    def typed(at: int) -> Typed:
        column = sheet.columns[at]
        if at in numbers:
            return replace(numbers[at], column=column, values=numbers[at].values[rows])
        if at not in identifiers:
            words = of_words(column, notes)
            # Packed, a few dates are categories, so the labels stay.
            seconds = None if target and at == target.at else seconds_of(column)
            return words if seconds is None else Typed(column, "date", seconds, words.labels)
        labels = [] if at in numeric else of_words(column, []).labels
        return Typed(
            column, "identifier" if labels or at in numeric else "empty", np.full(len(sheet), np.nan), labels
        )

    return sheet, list(map(typed, [*chosen, target.at] if target else chosen))


def _chosen(sheet: Sheet, target_name: str, features: list[str] | None, without: Sequence[str]) -> list[int]:
    """The indexes of the features, and then of the target."""
    target = sheet.find(target_name)
    others = {target, *map(sheet.find, without)}
    if features is None:
        chosen = [index for index in range(len(sheet.names)) if index not in others]
        counts = Counter(sheet.names[index] for index in chosen)
        if twice := next((name for name, count in counts.items() if name and count > 1), None):
            raise sheet.named_twice(twice)
    else:
        chosen = [sheet.find(name) for name in features]
        for index, count in Counter([*chosen, target]).items():
            if count > 1:
                cause = "is the target" if index == target else "is named twice"
                raise Unreadable(f"{sheet.names[index]!r} {cause}. Remove it from the features")
    if not (chosen or without):
        raise Unreadable("it has no features. Give at least one column besides the target")
    return [*chosen, target]


def _is_numeric(column: Column) -> bool:
    return (numeric_share(column) or 0) >= _NUMERIC_FEATURE or (not column.is_binary and is_censored(column))


def _without_blank_rows(sheet: Sheet) -> Sheet:
    """Like an empty line, a row of nothing but dashes and marks for a missing value is no row to predict."""
    blank = np.arange(len(sheet))
    for column in sheet.columns:
        is_mark = column.missing[blank] | np.fromiter(map(_DASHES.fullmatch, column.cells[blank]), bool)
        if len(blank := blank[is_mark]) and (numeric_share(column) or 0) < _NUMERIC_FEATURE:
            blank = blank[(missing_words(column) | ~column.missing)[blank]]
    return sheet.take(np.delete(np.arange(len(sheet)), blank)) if len(blank) else sheet


def _answered(sheet: Sheet, target: Column, as_classes: bool, notes: list[str]) -> Sheet:
    is_text = as_classes and (numeric_share(target) or 0) < _NUMERIC_FEATURE
    missing = missing_words(target) if is_text else target.missing
    if missing.all():
        raise _empty(target)
    if not (dropped := missing.sum()):
        return sheet
    first = f"{target.unit} {target.lines[missing][0]}"
    notes.append(
        f"1 row with no {target.name!r} is dropped, at {first}"
        if dropped == 1
        else f"{dropped} rows with no {target.name!r} are dropped, the first at {first}"
    )
    return sheet.take(~missing)


def _empty(target: Column) -> Unreadable:
    return Unreadable(f"the column {target.name!r} is empty. Name another target")


@contextmanager
def _within(column: Column) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Unreadable(f"column {column.name!r}, {error}") from None


def _numbers(columns: list[Column], separator: str | None) -> Iterator[Typed]:
    readings = {}
    for column in columns:
        with _within(column):
            readings[column] = Numbers(column, separator)
    marks = {reading.mark for reading in readings.values() if reading.mark}
    usual = marks.pop() if len(marks) == 1 else None
    for column, reading in readings.items():
        with _within(column):
            yield Typed(column, "number", reading.values(usual), style=reading.style(usual))


def _ends_in_a_total(numbers: list[Typed]) -> bool:
    """Whatever its label, a last row is a total if most of its numbers are sums. One sum may be chance."""
    filled = [one for one in numbers if abs(one.values[-1]) > 0]
    sums = [one.column for one in filled if is_sum(one.values) and (abs(one.values) > 0).sum() > 3]
    if len(sums) == len(filled) == 1:
        with _within(sums[0]):
            cause = "is the sum of the values above it, and may be a total. Remove the row, or move it up"
            raise sums[0].fault(-1, cause)
    return len(sums) > 1 and 2 * len(sums) >= len(filled)
