"""Reads a file of tasks' names: a plain list, or a table with a column of them."""

import csv
import re
from pathlib import Path

from cli.files import read_text
from cli.output import Failure

_MAX_LIST_BYTES = 256 * 1024
_HEADINGS = ("task", "tasks", "name", "task name", "task_name")
_BULLET = re.compile(r"^\s*(?:[-*•]|[0-9]+[.)])\s+")
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")


def read_task_list(path: Path) -> list[str]:
    names, column, is_first = list[str](), None, True
    for number, line in enumerate(read_text(path, _MAX_LIST_BYTES).lower().splitlines(), 1):
        try:
            cells = _cells(line)
        except csv.Error as error:
            raise Failure(f"{path}, line {number}: {error}") from None
        if not any(cells):
            continue
        headings = [cells.index(one) for one in _HEADINGS if one in cells] if is_first else []
        is_first = False
        if headings:
            column = headings[0] if sum(map(bool, cells)) > 1 else None
            continue
        for word in " ".join(cells if column is None else cells[column : column + 1]).split():
            if name := word.strip("\"'`[]“”‘’"):
                if not _NAME.fullmatch(name):
                    raise Failure(
                        f"{path}, line {number}: {name[:64]!r} is not a task's name. A comment begins with #"
                    )
                names.append(name)
    if not names:
        raise Failure(f"{path}: it names no task")
    return names


def _cells(line: str) -> list[str]:
    """Columns that are padded with spaces, as `task list` prints them, are cells too."""
    parted = re.sub(r"[;\t]|(?<=[^\s,;]) {2,}(?=[^\s,;])", ",", _BULLET.sub("", line.partition("#")[0]))
    return [cell.strip() for cell in next(csv.reader([parted], skipinitialspace=True), [])]
