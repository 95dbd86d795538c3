"""Reads one column of numbers from a table, as people and spreadsheets save tables."""

import csv
import io
import itertools
import math
import re
import unicodedata
from typing import NamedTuple

from verify.suite.dates import Uneven, places
from verify.workflow.instances import MAX_MAGNITUDE, Series

_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_DATE = re.compile(r"(1[5-9]|20)[0-9]{2}($|[-/.Q ])|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
# Columns that together make a date, in the order in which they are read.
_TIME_PARTS = ["year", "quarter", "month", "day", "date", "datetime", "timestamp", "hour", "time", "minute"]
_NINES = re.compile(r"-99+\.(0|9+)|999+\.(0|9+)|99\.9+")
# Spaces and apostrophes only ever group digits.
_PLAIN = str.maketrans({"\u2212": "-", " ": "", "\u00a0": "", "\u202f": "", "'": "", "\u2019": ""})
_NOTATIONS = {
    mark: re.compile(
        rf"[+-]?([0-9]+|[1-9][0-9]{{0,2}}(\{group}[0-9]{{3}})+|(?=\{mark}[0-9]))(\{mark}[0-9]*)?([eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


class Unreadable(ValueError):
    """The message names the line, the value and the remedy."""


class _Cell(NamedTuple):
    line: int
    text: str
    # What its row has for a date, or else in its first cell.
    label: str


def read_column(text: str, column: str) -> Series:
    """The column's values, oldest first, with None for an empty cell or a skipped date."""
    try:
        separator, cells = _cells(text, column)
    except csv.Error as error:
        raise Unreadable(f"it is not a CSV table: {error}") from None
    present = [cell for cell in cells if cell.text.casefold() not in _MISSING]
    if not present:
        raise Unreadable(f"the column {column!r} holds no numbers")
    mark = _decimal_mark(present, separator)
    values = {cell: _number(cell, mark) for cell in present}
    if _ends_in_a_total(values):
        values.popitem()
    _refuse_sentinels(values)
    # Empty cells around a series are not gaps in it.
    first, last = min(values).line, max(values).line
    return _spaced([cell for cell in cells if first <= cell.line <= last], values)


def as_cell(value: float | None) -> str:
    """Text that `read_column` reads as exactly this value."""
    return "" if value is None else f"{value!r}e0" if _NINES.fullmatch(repr(value)) else repr(value)


def _ends_in_a_total(values: dict[_Cell, float]) -> bool:
    """A last row with no label is left out if it is certainly a total, and refused if it may be one."""
    *above, last = values
    if last.label or len(above) < 2:
        return False
    is_sum = math.isclose(values[last], math.fsum(values[cell] for cell in above), rel_tol=1e-3)
    if all(cell.label for cell in above):
        if is_sum:
            return True
        cause = "has no label, unlike the rows above it, and may be a total"
    elif is_sum and sum(bool(values[cell]) for cell in above) >= 3:
        cause = "is the sum of the values above it, and may be a total"
    else:
        return False
    raise Unreadable(f"line {last.line}: {last.text[:40]!r} {cause}. Remove the row, or give it a date")


def _refuse_sentinels(values: dict[_Cell, float]) -> None:
    """Loggers write -999 and the like for a missing value, but such a number can also be real."""
    nines = {c: v for c, v in values.items() if _NINES.fullmatch(repr(v)) and "e" not in c.text.casefold()}
    others = [value for cell, value in values.items() if cell not in nines]
    if not others:
        return
    low, high = min(others), max(others)
    for cell, value in nines.items():
        is_far = max(low - value, value - high) > high - low
        if is_far or (value < low and (value <= -999 or value < 0 <= low)):
            raise Unreadable(
                f"line {cell.line}: {cell.text[:40]!r} looks like a mark for a missing value. "
                f"Empty every such cell, or write {cell.text[:40]}e0 if it is a measurement"
            )


def _spaced(cells: list[_Cell], values: dict[_Cell, float]) -> Series:
    """Oldest first, with a gap for each date that is skipped."""
    labelled = [cell for cell in cells if cell in values or _DATE.match(cell.label)]
    try:
        steps = places([cell.label for cell in labelled])
    except Uneven as fault:
        cell = labelled[fault.index]
        raise Unreadable(
            f"line {cell.line}: {cell.label[:40]!r} {fault.cause}. "
            "To take the rows as they come, remove the dates from the table"
        ) from None
    if steps is None:
        in_order = reversed(cells) if _is_newest_first([cell.label for cell in cells]) else cells
        return [values.get(cell) for cell in in_order]
    by_step = {step: values.get(cell) for step, cell in zip(steps, labelled, strict=True)}
    return [by_step.get(step) for step in range(max(steps) + 1)]


def _is_newest_first(labels: list[str]) -> bool:
    """For labels that begin with a year and are not dates, such as 1958.21 or 2019/20."""
    if len(labels) < 3 or not all(_DATE.match(label) for label in labels):
        return False
    keys = [[float(number) for number in re.findall(r"[0-9]+(?:\.[0-9]+)?", label[:64])] for label in labels]
    return all(newer > older for newer, older in itertools.pairwise(keys))


def _key(name: str) -> str:
    """Columns are told apart by their letters and digits alone, unless they have none."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


def _cells(text: str, column: str) -> tuple[str, list[_Cell]]:
    separator, header_line, header = _header(text, column)
    chosen = [index for index, name in enumerate(header) if _key(name) == _key(column)]
    if len(chosen) > 1:
        raise Unreadable(f"line {header_line}: two columns are called {column!r}. Rename one")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    labels = _label_columns(header, chosen[0])
    cells = []
    for row in reader:
        row = [cell.strip() for cell in row]
        # In a table of one column, an empty line is that column's empty cell.
        is_empty = not any(row) and (len(header) > 1 or not row)
        if reader.line_num <= header_line or is_empty or row == header or row[0].startswith("#"):
            continue
        if len(header) > 1 and _SUMMARY.fullmatch(row[0]):
            continue
        if any(row[len(header) :]):
            raise Unreadable(
                f"line {reader.line_num} has more cells than the header. "
                f"Put quotes around a value that contains {separator!r}"
            )
        value = unicodedata.normalize("NFKC", row[chosen[0]]) if chosen[0] < len(row) else ""
        cells.append(_Cell(reader.line_num, value, _label(row, labels)))
    return separator, cells


def _label_columns(header: list[str], chosen: int) -> dict[str, int]:
    others = {_key(name): index for index, name in enumerate(header) if index != chosen}
    parts = {part: others[part] for part in _TIME_PARTS if part in others}
    if whole := next((part for part in ("datetime", "timestamp", "date") if part in parts), None):
        # Beside a whole date, a year or a month only repeats it.
        return {part: at for part, at in parts.items() if part in (whole, "hour", "time", "minute")}
    if "year" in parts:
        return parts
    clock = {part: at for part, at in parts.items() if part in ("hour", "time", "minute") and at}
    return {"first": 0} | clock if chosen else dict(list(parts.items())[:1])


def _label(row: list[str], columns: dict[str, int]) -> str:
    cells = {part: row[index] for part, index in columns.items() if index < len(row)}
    if cells.get("quarter", "").isdigit():
        cells["quarter"] = f"Q{cells['quarter']}"
    return " ".join(cells.values()).strip()


def _header(text: str, column: str) -> tuple[str, int, list[str]]:
    """The separator under which a line names the column, that line's number, and its cells."""
    found, rows = [], []
    top = list(itertools.islice(io.StringIO(text, newline=None), _MAX_LINES_ABOVE_HEADER))
    for separator in _SEPARATORS:
        for number, line in enumerate(top, 1):
            row = [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
            rows.append(row)
            if _key(column) in map(_key, row):
                found.append((separator, number, row))
    if not found:
        wordiest = max(rows, key=lambda row: sum(cell[:1].isalpha() for cell in row), default=[])
        names = ", ".join(repr(name[:40]) for name in wordiest[:20])
        raise Unreadable(f"no column is called {column!r}. The columns seem to be: {names or 'none'}")
    separator, number, row = max(found, key=lambda header: sum(map(bool, header[2])))
    # One column has no separator, so a comma in it belongs to a number.
    return (separator if len(row) > 1 else "\t"), number, row


def _decimal_mark(cells: list[_Cell], separator: str) -> str:
    """Decided for the column as a whole: 1,234 alone could be either."""
    faults = {
        mark: next((cell for cell in cells if not notation.fullmatch(cell.text.translate(_PLAIN))), None)
        for mark, notation in _NOTATIONS.items()
    }
    if faults["."] and faults[","]:
        fault = max(faults["."], faults[","])
        raise Unreadable(
            f"line {fault.line}: {fault.text[:40]!r} is not a number. Correct it or empty the cell"
        )
    if faults["."] or faults[","]:
        return "," if faults["."] else "."
    doubtful = next((c for c in cells if "," in c.text or (separator == ";" and "." in c.text)), None)
    if doubtful is not None and separator != ",":
        raise Unreadable(
            f"line {doubtful.line}: {doubtful.text!r} could have decimals or thousands. "
            "Save the table with commas between cells, and a decimal point"
        )
    return "."


def _number(cell: _Cell, mark: str) -> float:
    group = "," if mark == "." else "."
    value = float(cell.text.translate(_PLAIN).replace(group, "").replace(mark, "."))
    if abs(value) > MAX_MAGNITUDE:
        raise Unreadable(f"line {cell.line}: {cell.text[:40]!r} is too large")
    return value
