"""Reads a file of tasks' names: a plain list, or a table with a column of them."""

import csv
import itertools
import re
from pathlib import Path

from cli.files import read_text
from cli.output import Failure

_MAX_LIST_BYTES = 256 * 1024
_MAX_TITLE_ROWS = 4
_HEADINGS = ("task", "tasks", "name", "task name", "task_name")
_BULLET = re.compile(r"^\s*(?:[-*•]|[0-9]+[.)])\s+")
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")

# Cells, by the number of their line.
_Rows = dict[int, list[str]]


def read_task_list(path: Path) -> list[str]:
    names = []
    for number, cells in _column_of_names(_rows(path)).items():
        for word in " ".join(cells).split():
            if name := word.strip("\"'`[]“”‘’"):
                if not _NAME.fullmatch(name):
                    raise Failure(
                        f"{path}, line {number}: {name[:64]!r} is not a task's name. A comment begins with #"
                    )
                names.append(name)
    if not names:
        raise Failure(f"{path}: it names no task")
    return names


def _rows(path: Path) -> _Rows:
    rows = {}
    for number, line in enumerate(read_text(path, _MAX_LIST_BYTES).lower().splitlines(), 1):
        try:
            if not line.startswith(("```", "sep=")) and any(cells := _cells(line)):
                rows[number] = cells
        except csv.Error as error:
            raise Failure(f"{path}, line {number}: {error}") from None
    return rows


def _column_of_names(rows: _Rows) -> _Rows:
    """What stands above a heading is a title. Without a heading, every cell holds names."""
    for start, head in itertools.islice(rows.items(), _MAX_TITLE_ROWS + 1):
        if columns := [head.index(one) for one in _HEADINGS if one in head]:
            wanted = slice(columns[0], columns[0] + 1) if sum(map(bool, head)) > 1 else slice(None)
            return {number: cells[wanted] for number, cells in rows.items() if number > start}
    return rows


def _cells(line: str) -> list[str]:
    """Columns that are padded with spaces, as `task list` prints them, are cells too."""
    parted = re.sub(r"[;\t]|(?<=[^\s,;]) {2,}(?=[^\s,;])", ",", _BULLET.sub("", line.partition("#")[0]))
    return [cell.strip() for cell in next(csv.reader([parted], skipinitialspace=True), [])]
