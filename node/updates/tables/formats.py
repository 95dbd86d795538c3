"""Hands each format to the library that reads it, and makes a sheet of what comes back."""

from __future__ import annotations

import contextlib
import gzip
import io
import itertools
import json
import pickle
import re
import subprocess
import sys
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import chardet
import numpy as np
import pandas as pd

from node.updates.tables import layout, unpacking
from node.updates.tables.number_formats import is_number
from node.updates.tables.sheet import (
    MAX_CELLS,
    MISSING,
    SUFFIXES,
    TEXT_SUFFIXES,
    Array,
    Padded,
    Quoted,
    Sheet,
    Unreadable,
    key,
    listed,
    number_text,
    refuse_size,
)
from protocol.api.tasks import MAX_DATA_FILE_BYTES

# What Excel saves text in. A table has too few words to tell one Windows code page from another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_SHAPES = "Save a list of numbers, a list of rows, or an object with a list for each column"
# Numbers stay text, and are then read as any other format's are.
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def sheet_of(name: str, content: bytes, column: str | None, is_series: bool) -> Sheet:
    suffix, content = unzipped(name, content)
    notes: list[str] = []
    if suffix in TEXT_SUFFIXES:
        sheet = _delimited(decoded(content, notes), column, is_series)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        sheet = _json(decoded(content, notes), suffix != ".json", column)
    elif suffix == ".xlsx":
        sheet = _workbook(_unpacked(suffix, content), column, is_series, notes)
    elif suffix == ".parquet":
        # pandas saves an index with no name under this one.
        named = [(re.sub(r"^__index_level_\d+__$", "", one), v) for one, v in _unpacked(suffix, content)]
        sheet = _of_columns([(one, _stored(values)) for one, values in named])
    elif suffix == ".npy":
        sheet = _npy(content)
    else:
        raise Unreadable(f"its name ends in none of {', '.join(SUFFIXES)}. Save it as CSV")
    sheet.notes[:0] = notes
    return sheet


def unzipped(name: str, content: bytes) -> tuple[str, bytes]:
    """The suffix and the content of the file, or of the one inside it if it is gzipped."""
    plain = name.casefold().removesuffix(".gz")
    if plain != name.casefold() and len(content) <= MAX_DATA_FILE_BYTES:
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_DATA_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Unreadable(f"it is not a whole gzip file ({error}). Compress it again") from None
    if len(content) > MAX_DATA_FILE_BYTES:
        most = f"{MAX_DATA_FILE_BYTES >> 20} MiB"
        raise Unreadable(f"its content is larger than {most}. Keep fewer rows or columns")
    return PurePath(plain).suffix, content


def decoded(content: bytes, notes: list[str]) -> str:
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        if not found or "\0" in (text := content.decode(found)):
            raise UnicodeError
    except UnicodeError:
        raise Unreadable("it holds NULs or other bytes that are not text: save it as UTF-8") from None
    if not (text.isascii() or found.casefold().startswith("utf")):
        notes.append(f"it is read as {found} text. If its letters look wrong, save it as CSV UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _delimited(text: str, column: str | None, is_series: bool) -> Sheet:
    header = layout.text_header(text, column)
    body, width = "".join(text.split("\n", header.line)[header.line :]), len(header.names)
    refuse_size(count := body.count("\n"), width)
    if width == 1:
        # Unlike an empty line, this is an empty cell.
        body = re.sub(r'(?m)^""$', "-", body)
    # pandas does not tell which cells had quotes, so these get a noncharacter.
    body, quoted = re.subn(r'"NA"(?<![^\s,;|]"NA")(?![^\s,;|])', '"NA\uffff"', body)
    # Spare columns catch rows that are too long.
    places = range(width + 3)
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{header.separator.join(map(str, places))}\n{body}".encode()),
            sep=r"\s+" if header.separator == " " else header.separator,
            usecols=places,
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if row := re.search(r"inside string starting at row (\d+)", str(error)):
            cause = "a quote is opened and never closed. Close it or remove it"
            raise Unreadable(f"line {header.line + int(row[1])}: {cause}") from None
        raise Unreadable(f"it is not a CSV table: {error}") from None
    raw, spans = [cells.to_numpy() for _, cells in frame.items()], np.ones(len(frame), int)
    if len(frame) < count + (not body.endswith("\n")):
        spans += sum(np.array([cell.count("\n") for cell in cells], int) for cells in raw)
    columns = [np.fromiter(map(str.strip, cells), object, len(cells)) for cells in raw]
    for cells, typed in zip(columns, raw, strict=True):
        for at in np.flatnonzero(cells != typed).tolist():
            cells[at] = padded = Padded(cells[at])
            padded.typed = typed[at]
    for cells in columns if quoted else ():
        cells[cells == "NA\uffff"] = np.array([Quoted("NA")], object)
    return layout.sheet_under(header, columns, header.line + spans.cumsum(), is_series, column)


def _unpacked(suffix: str, content: bytes) -> Any:
    command = [sys.executable, "-P", unpacking.__file__, suffix, str(MAX_CELLS)]
    done = subprocess.run(command, input=content, capture_output=True)
    if done.returncode == 1 and b"Cell limit" not in done.stderr:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:120]
        raise Unreadable(f"it cannot be read as {suffix} ({cause!r}). Save it again, with no password")
    if done.returncode:
        raise Unreadable(
            f"it unpacks to more than {MAX_CELLS:,} cells or {unpacking.MAX_UNPACKED_BYTES >> 20} MiB, or "
            "takes too much memory or time. Keep fewer rows or columns, and no cells far from the table"
        )
    return pickle.loads(done.stdout)


def _workbook(sheets: list[Any], column: str | None, is_series: bool, notes: list[str]) -> Sheet:
    """Reads the first sheet that has the column, or with none named the longest."""
    found, faults = [], []
    for name, first, rows in sheets if column else sorted(sheets, key=lambda one: -len(one[2])):
        try:
            top = [list(_texts(row)) for row in rows[: layout.TOP_LINES]]
            found.append((name, first, rows, layout.grid_header(top, column)))
        except Unreadable as fault:
            faults.append((len(rows), fault))
    if not found:
        raise max(faults, key=lambda one: one[0])[1] if faults else Unreadable("it is empty")
    name, first, rows, header = found[0]
    if len(found) > 1:
        notes.append(f"the sheet {name!r} is read, and not {listed([one[0] for one in found[1:]])}")
    refuse_size(len(rows), len(rows[0]))
    columns = [_texts(cells[header.line :], quoted=False) for cells in zip(*rows, strict=True)]
    lines = np.arange(first + header.line, first + len(rows))
    return layout.sheet_under(
        header._replace(line=first + header.line - 1), columns, lines, is_series, column
    )


def _json(text: str, per_line: bool, column: str | None) -> Sheet:
    if text.count(",") + text.count("\n") * per_line > MAX_CELLS:
        refuse_size(MAX_CELLS, 1)
    if per_line:
        lines = {at: _json_value(line, at) for at, line in enumerate(text.split("\n"), 1) if line.strip()}
        return _of_rows(list(lines.values()), np.array(list(lines), int), "line")
    if not text.strip():
        raise Unreadable("it is empty")
    value = _json_value(text)
    if isinstance(value, dict):
        # Members that are not lists, such as a title or a unit, are no columns. Nor are much shorter lists.
        lists = {name: one for name, one in value.items() if isinstance(one, list)}
        least = next((len(one) / 2 for name, one in lists.items() if column and key(name) == key(column)), 0)
        value = next(iter(lists.values()), None)
        if len(lists) > 1 or (value and not isinstance(value[0], dict | list)):
            return _of_columns([(name, _texts(one)) for name, one in lists.items() if len(one) >= least])
    if not isinstance(value, list):
        raise Unreadable(f"it holds no list of values. {_SHAPES}")
    return _of_rows(value, np.arange(1, len(value) + 1), "row")


def _json_value(text: str, line: int | None = None) -> Any:
    try:
        return _JSON.decode(text)
    except RecursionError:
        raise Unreadable(f"line {line or 1}: it is nested too deeply. {_SHAPES}") from None
    except json.JSONDecodeError as error:
        found = repr(text[error.pos : error.pos + 20]) if error.pos < len(text) else "its end"
        is_rows = error.msg == "Extra data" and not line
        remedy = "If each line is a row, name the file .jsonl" if is_rows else "Correct it"
        cause = f"it is not valid JSON at {found} ({error.msg}). {remedy}"
        raise Unreadable(f"line {line or error.lineno}: {cause}") from None


def _of_rows(rows: list[Any], lines: Array, unit: str) -> Sheet:
    if not rows or not any(isinstance(rows[0], kind) for kind in (dict, list)):
        return _of_columns([("value", _texts(rows))], lines, unit)
    first = rows[0]
    for line, row in zip(lines, rows, strict=True):
        if type(row) is not type(first):
            raise Unreadable(f"{unit} {line} is not of the first row's kind. {_SHAPES}")
        if isinstance(row, list) and len(row) != len(first):
            cause = f"has {len(row)} cells, and the first has {len(first)}. Write null for a missing value"
            raise Unreadable(f"{unit} {line} {cause}")
    names = list(dict.fromkeys(itertools.chain(*rows))) if isinstance(first, dict) else first
    refuse_size(len(rows), len(names))
    if isinstance(first, dict):
        return _of_columns([(name, _texts([row.get(name) for row in rows])) for name in names], lines, unit)
    has_header = all(isinstance(one, str) and not is_number(one) for one in first) and set(first) - MISSING
    skip, names = (1, first) if has_header else (0, list(map(str, range(len(first)))))
    columns = [_texts(cells[skip:]) for cells in zip(*rows, strict=True)]
    sheet = _of_columns(list(zip(names, columns, strict=True)), lines[skip:], unit)
    return replace(sheet, is_header_guessed=bool(skip))


def _npy(content: bytes) -> Sheet:
    try:
        data = np.lib.format.read_array(io.BytesIO(content))
    except Exception as error:
        # A damaged header raises errors of many kinds. Pickled objects are never read.
        raise Unreadable(
            f"it is not an npy file of plain values, or is cut short ({str(error)[:80]!r}). "
            "Save it with numpy.save, with no pickled objects"
        ) from None
    if not (data.nbytes and (data.ndim == 1 or (data.ndim == 2 and not data.dtype.names))):
        raise Unreadable(f"its array has the shape {data.shape}. Save one with rows, or rows and columns")
    refuse_size(len(data), len(data.dtype.names or ()) or data[0].size)
    if data.ndim == 2:
        columns = {str(index): values for index, values in enumerate(data.T)}
    else:
        columns = {name: data[name] for name in data.dtype.names or ()} or {"value": data}
    return _of_columns([(name, _npy_column(name, values)) for name, values in columns.items()])


def _npy_column(name: str, values: Array) -> Array:
    kind = values.dtype.kind if values.ndim == 1 else "V"
    with contextlib.suppress(ValueError, SystemError), np.errstate(all="ignore"):
        if kind in "fiu":
            return values.astype(float)
        if kind == "M":
            return _texts([text.replace("NaT", "") for text in np.datetime_as_string(values).tolist()])
        if kind in "bUS":
            return _texts([one.decode() if kind == "S" else one for one in values.tolist()], quoted=False)
    raise Unreadable(f"the column {name!r} holds neither real numbers nor text, one to a row. Convert it")


def _of_columns(columns: list[tuple[str, Array]], lines: Array | None = None, unit: str = "row") -> Sheet:
    if not any(len(cells) for _, cells in columns):
        raise Unreadable("it holds no values. Save it with one row for each sample")
    first, rows = columns[0][0], len(columns[0][1])
    refuse_size(rows, len(columns))
    for name, cells in columns:
        if len(cells) != rows:
            cause = f"has {len(cells)} values, and {first!r} has {rows}. Write null for a missing value"
            raise Unreadable(f"the column {name!r} {cause}")
    lines = np.arange(1, rows + 1) if lines is None else lines
    return Sheet([name.strip() for name, _ in columns], [cells for _, cells in columns], lines, unit)


def _stored(values: list[Any]) -> Array:
    """Floats, unless that would change a value, such as a long identifier."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {float} or (kinds == {int} and max(map(abs, filter(None, values)), default=0) < 2**53):
        return np.array(values, float)
    return _texts(values)


def _texts(values: Sequence[Any], quoted: bool = True) -> Array:
    """`quoted` is for a format that has a null, in which NA is therefore text."""

    def text(value: Any) -> str:
        if isinstance(value, str):
            return Quoted(value) if quoted and value == "NA" else value.strip()
        if isinstance(value, float):
            return number_text(value)
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    return np.fromiter(map(text, values), object, len(values))
