"""Finds which rows and columns are the table, in a file that people or spreadsheets wrote."""

import csv
import re
from typing import NamedTuple

import numpy as np

from node.updates.tables.dates import is_time_name, looks_like_a_date
from node.updates.tables.identifiers import names_rows
from node.updates.tables.number_formats import is_number
from node.updates.tables.sheet import MISSING, Array, Sheet, Unreadable, key, listed

TOP_LINES = 50
_MAX_FOOTNOTES = 20
_MAX_UNIT_ROWS = 3
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_MEAN = re.compile(r"average:?|mean:?", re.IGNORECASE)
_REMARK = re.compile(f"(?s:#.*)|{_TOTAL.pattern}|{_MEAN.pattern}", re.IGNORECASE)
_SPACED_NUMBERS = re.compile(r"[0-9.] +(?![0-9]{3}\b)[-+.0-9]|\.[0-9]+ +[0-9]")
_UNIT = re.compile(r"^[\[(].*[\])]$|[/°%µμ²³^]")


class Row(NamedTuple):
    # Empty in a workbook.
    separator: str
    line: int
    names: list[str]
    # Whether the rows below all have one more cell, as when R writes row names.
    is_short: bool = False
    # Whether it has quotes, tabs or spaces, as a table that R wrote nearly always does.
    is_like_r: bool = False


def text_header(text: str, column: str | None) -> Row:
    top = [line[: 2**18] for line in text.split("\n", TOP_LINES)[:TOP_LINES]]
    separators = ",;\t|"
    if hint := re.fullmatch(r'"?sep=([,;\t|])"?[,;\s]*', top[0], re.IGNORECASE):
        separators, top[0] = hint[1], ""
    try:
        splits = {
            one: [_split(line, at, one) for at, line in enumerate(top, 1)] for one in f"{separators}\t "
        }
    except csv.Error as error:
        raise Unreadable(f"it is not a CSV table: {error}") from None
    header = _header([splits[one] for one in separators], column)
    spaced = None if header else _header([splits[" "]], column)
    # Spaces are in titles too, and in a number such as 1 200.
    if spaced and _usual_width(splits[" "]) - len(spaced.names) in (0, 1):
        is_grouped = not column and all(
            is_number(one) and not _SPACED_NUMBERS.search(one) for one in top[spaced.line : -1]
        )
        header = None if is_grouped else spaced
    header = header or _only_column(splits, column)
    below = [row.names for row in splits[header.separator][header.line :] if any(row.names[1:])]
    is_short = len(below) > 1 and all(len(row) == len(header.names) + 1 for row in below)
    if len(header.names) == 1:
        # One column has no separator, so a comma in it belongs to a number.
        return header._replace(separator="\t")
    return header._replace(
        is_short=is_short, is_like_r=header.separator in "\t " or '"' in top[header.line - 1]
    )


def grid_header(top: list[list[str]], column: str | None) -> Row:
    rows = [Row("", line, cells) for line, cells in enumerate(top, 1)]
    return _header([rows], column) or _only_column({"": rows}, column)


def _split(line: str, number: int, separator: str) -> Row:
    if separator == " ":
        # numpy.savetxt writes its header as a comment.
        line = line.replace("\t", " ").strip().removeprefix("# ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return Row(separator, number, [cell.strip() for cell in cells])


def _header(splits: list[list[Row]], column: str | None) -> Row | None:
    """The fullest line that names the column. With none named, the fullest line of words above the values."""
    if column is None:
        return max(filter(None, map(_above_values, splits)), key=_fullness, default=None)
    wanted = key(column)
    found = [row for rows in splits for row in rows if wanted in map(key, row.names)]
    header = max(found, key=_fullness, default=None)
    if header and is_number(column) and not _can_be_names(header.names):
        raise _no_header()
    return header


def _only_column(splits: dict[str, list[Row]], column: str | None) -> Row:
    if column is not None:
        every = [row.names for one, rows in splits.items() for row in rows if one != " "]
        wordiest = max(every, key=lambda names: sum(name[:1].isalpha() for name in names), default=[])
        raise Unreadable(f"no column is called {column!r}. The columns seem to be: {listed(wordiest)}")
    if not (rows := [row for row in splits.get("\t") or splits[""] if any(row.names)]):
        raise Unreadable("it is empty")
    at = next((at for at, row in enumerate(rows) if is_number(row.names[0]) or row.names[0] in MISSING), None)
    if spaced := next((row for row in rows[at:] if _SPACED_NUMBERS.search(row.names[0])), None):
        remedy = "Add a first line with one word for each column"
        raise Unreadable(
            f"line {spaced.line}: {spaced.names[0][:40]!r} has spaces between its values. {remedy}"
        )
    if at is None and not any(map(str.isdigit, "".join(rows[0].names))):
        return rows[0]
    # Without a header, 1,5 is two cells as likely as one.
    if at is None or (not at and any(_width(row.names) > 1 or "," in row.names[0] for row in rows)):
        raise _no_header()
    if not at:
        return rows[0]._replace(line=0, names=["value"])
    while at > 1 and rows[at - 2].line + 1 == rows[at - 1].line:
        at -= 1
    return rows[at - 1]


def _above_values(rows: list[Row]) -> Row | None:
    rows = [row for row in rows if any(row.names)]
    lower = rows[len(rows) // 2 :]
    if 2 * sum(len(row.names) > 1 for row in lower) <= len(lower):
        return None
    best, filled, usual = None, {row.line for row in rows}, _usual_width(rows)
    for row in rows:
        if len(row.names) < 2 or _width(row.names) < usual:
            continue
        if not _can_be_names(row.names):
            return best
        # Words right under a header may be units or a faulty row, but an empty line ends a title.
        if best is None or _fullness(row) + (row.line - 1 not in filled) > _fullness(best):
            best = row
    # With no number in sight, the rows under the header look like headers too.
    return max(rows, key=_fullness) if best else None


def _usual_width(rows: list[Row]) -> int:
    widths = [_width(row.names) for row in rows if any(row.names)]
    return sorted(widths[len(widths) // 2 :])[(len(widths) + 1) // 4]


def _width(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 1, -1) if cells[at - 1]), 1)


def _fullness(header: Row) -> int:
    # A column of row labels often has no name.
    return 1 + sum(map(bool, header.names[1:]))


def _can_be_names(cells: list[str]) -> bool:
    """Numbers are names only if they count up from 0, or through years."""
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) > 1 and (first := numbers[0]).isdecimal() and (first == "0" or len(first) == 4):
        return numbers == [str(int(first[:4]) + step) for step in range(len(numbers))]
    return not numbers and any(cell[:1].isalpha() and cell not in MISSING for cell in cells)


def _no_header() -> Unreadable:
    return Unreadable("it seems to have no header. Add a first line that names each column in words")


def sheet_under(
    header: Row, columns: list[Array], lines: Array, is_series: bool, column: str | None
) -> Sheet:
    """Leaves out empty rows, repeated headers, units, comments and summaries."""
    unit, filled = "line" if header.separator else "row", np.array([cells.astype(bool) for cells in columns])
    names = header.names if is_series or not header.separator else header.names[: _width(header.names)]
    kept, notes = np.asarray(filled.any(0) | (len(columns) == 1)), []
    for at in np.flatnonzero(columns[0] == names[0]).tolist():
        kept[at] &= [cells[at] for cells in columns[: len(names)]] != names or filled[len(names) :, at].any()
    has_one_feature = len(names) == 2 and key(names[1]) == key(column or "")
    remarks = _remarks(columns[0], filled, kept, len(names), is_series, has_one_feature)
    kept[remarks] = False
    for at in _units(columns, np.flatnonzero(kept)[:TOP_LINES]):
        kept[at] = False
        notes.append(f"{unit} {lines[at]} is left out, as a row of units")
    for at in remarks[:_MAX_FOOTNOTES]:
        notes.append(f"{unit} {lines[at]}: {columns[0][at][:40]!r} is left out, as a summary or a remark")
    if len(remarks) > _MAX_FOOTNOTES:
        notes.append(f"{len(remarks)} rows in all are left out as summaries or remarks")
    if header.is_short and _has_row_names(header, [cells[kept] for cells in columns]):
        names = ["", *header.names]
        notes.append("the header has one cell fewer than the rows, so each row's first is read as its name")
    if (long := kept & filled[len(names) :].any(0)).any():
        raise Unreadable(
            f"line {lines[long][0]} has more cells than the header. "
            f"Put quotes around a value that contains {header.separator!r}"
        )
    if header.separator == " " and (short := kept & ~filled[len(names) - 1]).any():
        raise Unreadable(
            f"line {lines[short][0]} has fewer cells than the header. Write NA for a missing value"
        )
    stored = [cells if kept.all() else cells[kept] for cells in columns[: len(names)]]
    return Sheet(
        names, stored, lines[kept], unit, header.separator or None, header.line, notes, header.line > 0
    )


def _units(columns: list[Array], top: Array) -> list[int]:
    """The first rows, if they have no value, and have words above columns of values."""

    def is_value(cell: str) -> bool:
        return is_number(cell) or looks_like_a_date(cell)

    count = next((n for n, at in enumerate(top) if any(is_value(cells[at]) for cells in columns)), 0)
    if not 0 < count <= _MAX_UNIT_ROWS:
        return []
    below = [set(cells[top[count:]]) - MISSING for cells in columns]
    measured = [bool(texts) and all(map(is_value, texts)) for texts in below]
    found = []
    for at in top[:count]:
        row = [(cells[at], is_measured) for cells, is_measured in zip(columns, measured, strict=True)]
        words = [cell for cell, is_measured in row if is_measured and cell not in MISSING]
        is_alone = len(words) == sum(cell not in MISSING for cell, _ in row)
        has_room = sum(map(bool, below)) > 1 or len("".join(words)) <= 3
        if words and (len(words) > 1 or _UNIT.search(words[0][:40]) or (is_alone and has_room)):
            found.append(int(at))
    return found


def _remarks(
    first: Array, filled: Array, kept: Array, width: int, is_series: bool, has_one_feature: bool
) -> list[int]:
    """Unlike a series, samples may have categories such as "#1" and "average" in their first column."""
    found, full = [], set(first[kept & filled[width - 1]])
    for at in np.flatnonzero(kept & np.fromiter(map(_REMARK.fullmatch, first), bool, len(first))):
        if (text := first[at])[0] == "#":
            if text not in MISSING and (is_series or width == 1 or text[1:2] in " #" or text not in full):
                found.append(int(at))
        elif width > 1 and (is_series or _TOTAL.fullmatch(text)):
            found.append(int(at))
    if is_series or width == 1:
        return found
    # "average" or a lone word is a footer only if it is new, and no sample follows.
    rows = np.setdiff1d(np.flatnonzero(kept), found, assume_unique=True)
    # Where words are the only feature, a lone one is a row to predict.
    if has_one_feature and not any(is_number(text) or looks_like_a_date(text) for text in first[rows[:1]]):
        rows = rows[filled[1, rows]]
    for n in reversed(range(len(rows))[-_MAX_FOOTNOTES:]):
        text = first[rows[n]]
        is_lone = not (filled[1:, rows[n]].any() or text in MISSING or text[0].isdigit() or is_number(text))
        if not (is_lone or _MEAN.fullmatch(text)) or text in first[rows[:n]]:
            break
        found.append(int(rows[n]))
    return sorted(found)


def _has_row_names(header: Row, columns: list[Array]) -> bool:
    """If every row's last cell is empty, the rows may instead just end in a separator."""
    first, name, last = list(columns[0]), header.names[0], columns[len(header.names)]
    if not (first and name) or len(set(first)) < len(first) or looks_like_a_date(first[0]):
        return False
    if any(is_number(one) and not one.isdecimal() for one in first):
        return False
    if last.any():
        # Or else a cell has a decimal comma, and no quotes.
        return header.is_like_r or header.separator != ","
    numbers = sorted(int(one[:18]) for one in first if one.isdecimal())
    counts_rows = numbers == list(range(1, len(first) + 1))
    if names_rows(name) or is_time_name(name):
        # The first cells fit the name, but the second ones may too.
        is_doubtful = counts_rows and header.is_like_r and not any("." in one for one in columns[1][:2])
    elif counts_rows and header.is_like_r:
        return True
    else:
        is_doubtful = counts_rows or (header.is_like_r and max(numbers, default=0) <= 3 * len(first))
    if is_doubtful:
        raise Unreadable(
            f"line {header.line}: the header has one cell fewer than the rows, so {first[0][:40]!r} may be "
            f"a row's name or its {name[:40]!r}. Begin or end the header with {header.separator!r}"
        )
    return False
