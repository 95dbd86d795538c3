"""Reads one column of numbers from a table, as people and spreadsheets save tables."""

import csv
import io
import itertools
import re
import unicodedata
from typing import NamedTuple

from verify.workflow.instances import MAX_MAGNITUDE, Series

_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_DATE = re.compile(r"(1[5-9]|20)[0-9]{2}($|[-/.Q ])|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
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
    # The first cell of its row, which may be a date.
    label: str


def read_column(text: str, column: str) -> Series:
    """The column's values, oldest first, with None for an empty cell."""
    try:
        separator, cells = _cells(text, column)
    except csv.Error as error:
        raise Unreadable(f"it is not a CSV table: {error}") from None
    if _is_newest_first([cell.label for cell in cells]):
        cells.reverse()
    present = [cell for cell in cells if cell.text.casefold() not in _MISSING]
    if not present:
        raise Unreadable(f"the column {column!r} holds no numbers")
    mark = _decimal_mark(present, separator)
    series = [None if cell.text.casefold() in _MISSING else _number(cell, mark) for cell in cells]
    # Empty cells around a series are not gaps in it.
    known = [index for index, value in enumerate(series) if value is not None]
    return series[known[0] : known[-1] + 1]


def _is_newest_first(labels: list[str]) -> bool:
    """Whether the labels are dates that fall from row to row, however day and month are read."""
    dates = [[int(number) for number in re.findall(r"[0-9]{1,9}", label)] for label in labels]
    if not all(_DATE.match(label) for label in labels) or len(dates) < 3:
        return False
    readings = [dates]
    if all(len(date) >= 3 and date[2] > 999 for date in dates):
        readings = [[[d[2], d[month], d[1 - month], *d[3:]] for d in dates] for month in (0, 1)]
    return any(all(newer > older for newer, older in itertools.pairwise(reading)) for reading in readings)


def _key(name: str) -> str:
    """Columns are told apart by their letters and digits alone, unless they have none."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


def _cells(text: str, column: str) -> tuple[str, list[_Cell]]:
    separator, header_line, header = _header(text, column)
    places = [index for index, name in enumerate(header) if _key(name) == _key(column)]
    if len(places) > 1:
        raise Unreadable(f"line {header_line}: two columns are called {column!r}. Rename one")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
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
        value = unicodedata.normalize("NFKC", row[places[0]]) if places[0] < len(row) else ""
        cells.append(_Cell(reader.line_num, value, row[0] if places[0] else ""))
    return separator, cells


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
