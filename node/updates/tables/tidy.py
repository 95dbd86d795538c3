"""Rewrites users' tables as plain CSV, which any code can load and a validator can disturb."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from node.updates.tables.columns import Typed
from node.updates.tables.dates import looks_like_a_date, readings
from node.updates.tables.formats import sheet_of
from node.updates.tables.number_formats import is_number, numeric_share
from node.updates.tables.samples import all_columns
from node.updates.tables.sheet import MISSING, Sheet, Unreadable, key, number_text
from protocol.api.tables import MAX_DESCRIBED_LABELS, MIN_DESCRIBED_ROWS, ColumnProfile, TidyTable

_MAX_NAME_CHARS = 200
_MAX_LABEL_CHARS = 60
# If no more of a column's cells than this stand alone, a word that it lacks is unlikely to be one of them.
_MAX_LONE_SHARE = 0.05
_DATE_NAME = re.compile(r"date|datum|fecha|day|time", re.IGNORECASE)
# The years 1954 to 2064, as a spreadsheet counts them.
_SERIAL_DAYS = (20_000, 60_000)


def tidied(files: Mapping[str, bytes]) -> list[TidyTable]:
    """An identifier gets one code in all of the tables, so that they can still be joined."""
    tables, codes = [], dict[str, str]()
    for name, content in files.items():
        try:
            tables.append(_table(name, content, codes))
        except Unreadable as fault:
            raise Unreadable(f"{name}: {fault}") from None
    return tables


def _table(name: str, content: bytes, codes: dict[str, str]) -> TidyTable:
    sheet = sheet_of(name, content, None, False)
    notes, names = list(sheet.notes), []
    for place, column in enumerate(sheet.columns, 1):
        if (named := _name(column.name)) and named in names:
            raise sheet.named_twice(named)
        names.append(named or ("" if column.missing.all() else f"column {place}"))
    columns = all_columns(replace(sheet, names=names), notes)
    if sheet.is_header_guessed and not _has_header(sheet, columns):
        notes.append(
            f"{sheet.unit} {sheet.header_line or 1} is left out, as nothing shows whether it has names or "
            "values, and the columns are numbered. To keep their names, add a column that numbers the rows"
        )
        columns = [
            replace(one, column=replace(one.column, name=f"column {place}"))
            for place, one in enumerate(columns, 1)
        ]
    columns = [_plain(one, notes) for one in columns]
    cells = [_cells(one, codes) for one in columns]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(one.name for one in columns)
    writer.writerows(zip(*cells, strict=True))
    profiles = list(map(_profile, columns, cells))
    return TidyTable(csv=text.getvalue(), rows=len(cells[0]), columns=profiles, notes=notes)


def _has_header(sheet: Sheet, columns: list[Typed]) -> bool:
    """A model is sent the names, so a first row of words is not taken for them without a sign."""
    given = set(map(_name, sheet.names))
    named = [one for one in columns if one.name in given]
    if all(is_number(one.name) for one in named) or any(map(_heads_values, named)):
        return True
    is_a_row, is_a_header = any(map(_has_own_name, named)), any(map(_heads_words, named))
    if is_a_row and not is_a_header:
        raise Unreadable(
            f"it seems to have no header, as {sheet.unit} {sheet.header_line or 1} has values that recur "
            "below it. Give it a first line that names each column, in other words than its values"
        )
    return is_a_header and not is_a_row


def _heads_values(one: Typed) -> bool:
    """Whether its name is of another kind than the numbers or dates below it."""
    if one.kind not in ("number", "date") or one.name in MISSING or _has_own_name(one):
        return False
    if one.kind == "date":
        return not looks_like_a_date(one.name)
    # Bare numbers are names here only if they count up, as years do. With a unit, one is a value.
    alone = replace(one.column.take(slice(1)), stored=np.array([one.name], object))
    return is_number(one.name) or not numeric_share(alone)


def _heads_words(one: Typed) -> bool:
    if one.kind == "identifier":
        return not re.search(r"[\d@]", one.name)
    counts = Counter(one.column.cells[~one.column.missing])
    is_closed = sum(count == 1 for count in counts.values()) <= _MAX_LONE_SHARE * counts.total()
    return one.kind == "category" and is_closed and one.name not in MISSING and not _has_own_name(one)


def _has_own_name(one: Typed) -> bool:
    if one.labels:
        return key(one.name) in map(key, one.labels)
    return is_number(one.name) and one.name in one.column.cells


def _plain(one: Typed, notes: list[str]) -> Typed:
    if one.kind == "identifier":
        notes.append(
            f"the column {one.name!r} looks like an identifier, so codes replace its values. "
            "To keep them, rename it"
        )
    elif _may_be_serial_dates(one):
        notes.append(
            f"the column {one.name!r} may hold a spreadsheet's numbers for dates, and is described as such. "
            "To be sure of them, write dates as 2024-01-31"
        )
        return replace(one, style=one.style._replace(suffix="if they are dates, days since 1899-12-30"))
    elif one.kind in ("category", "text"):
        # pandas would load these as booleans, which equal no label.
        if {label.casefold() for label in one.labels} <= {"true", "false"}:
            truths = np.array([label.casefold() == "true" for label in one.labels], float)
            values = np.where(np.isnan(one.values), np.nan, truths[np.nan_to_num(one.values).astype(int)])
            return Typed(one.column, "number", values, style=one.style._replace(suffix="1 is true"))
        known = one.column.take(~one.column.missing)
        if len(known.cells) and looks_like_a_date(known.cells[0]) and len(readings(known.cells)) > 1:
            raise known.fault(0, "could have the day or the month first. Write dates as 2024-01-31")
    return one


def _may_be_serial_dates(one: Typed) -> bool:
    """pandas would take them for nanoseconds since 1970. They stay numbers, as they may be amounts."""
    if one.kind != "number" or one.style.prefix or one.style.suffix or not _DATE_NAME.search(one.name):
        return False
    values = one.values[~np.isnan(one.values)]
    return bool(len(values) and _SERIAL_DAYS[0] <= values.min() and values.max() <= _SERIAL_DAYS[1])


def _cells(one: Typed, codes: dict[str, str]) -> list[str]:
    if one.kind == "number":
        return list(map(number_text, one.values.tolist()))
    if one.kind == "identifier":
        named = zip(one.column.cells, one.column.missing, strict=True)
        return [
            "" if is_missing else codes.setdefault(cell, f"id{len(codes) + 1}") for cell, is_missing in named
        ]
    known, cells = ~np.isnan(one.values), np.full(len(one.values), "", object)
    if one.kind == "date":
        times = (one.values[known] * 1e6).round().astype("M8[us]")
        unit = next(unit for unit in ("D", "s", "us") if (times.astype(f"M8[{unit}]") == times).all())
        cells[known] = times.astype(f"M8[{unit}]").astype(str)
    else:
        cells[known] = np.array(list(map(_composed, one.labels)), object)[one.values[known].astype(int)]
    return list(map(str, cells))


def _name(typed: str) -> str:
    return _composed(" ".join(typed.split()))[:_MAX_NAME_CHARS]


def _composed(text: str) -> str:
    """Code spells an accented letter as one character, and a file from a Mac may have two."""
    return unicodedata.normalize("NFC", text)


def _profile(one: Typed, cells: list[str]) -> ColumnProfile:
    counts = Counter(filter(None, cells))
    profile = ColumnProfile(name=one.name, kind=one.kind, missing=len(cells) - counts.total())
    has_enough = counts.total() >= MIN_DESCRIBED_ROWS
    if one.kind == "number":
        values = one.values[~np.isnan(one.values)]
        profile.unit = (one.style.prefix + one.style.suffix).strip()
        profile.is_whole = bool((values % 1 == 0).all())
        profile.span = _rounded_outwards(float(values.min()), float(values.max())) if has_enough else None
    elif one.kind == "date":
        profile.span = (int(min(counts)[:4]), int(max(counts)[:4])) if has_enough else None
    elif one.kind != "identifier":
        profile.labels = sorted(
            label
            for label, count in counts.most_common(MAX_DESCRIBED_LABELS if one.kind == "category" else 0)
            if count >= MIN_DESCRIBED_ROWS and len(label) <= _MAX_LABEL_CHARS
        )
        profile.other_labels = len(counts) - len(profile.labels)
    return profile


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """To the first digit in which they differ, so that neither gives away a row's own value."""
    step = 10.0 ** math.floor(math.log10(max(high - low or abs(high) or 1, 1e-300)))
    return float(f"{math.floor(low / step) * step:.12g}"), float(f"{math.ceil(high / step) * step:.12g}")
