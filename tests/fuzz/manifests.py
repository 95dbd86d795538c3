"""An update's or a Skill's folder, as a map of its files; or [a task in JSON, a file's name, its data].

Where the task is empty, the file is only rewritten as plain CSV.
"""

import contextlib
import csv
import functools
import gzip
import io
import json
from datetime import datetime, timedelta

import numpy
from pydantic import ValidationError

from node.base.errors import BadInput
from node.http.requests import MAX_BODY_BYTES
from node.updates.folder import MANIFEST, BadFolder, new_folder, read_folder
from node.updates.imported.reading import read_import
from node.updates.tables.reading import read_tidy
from node.updates.tables.sheet import Unreadable
from node.updates.tasks.making import make_task
from protocol.api.imported import ImportRequest
from protocol.api.tasks import TaskOptions
from protocol.encoding import decode, encode
from protocol.errors import explain
from tests.fuzz import trees
from tests.fuzz.material import as_bytes, as_text, words
from verify.gate.instances import InvalidTask

LIMIT = MAX_BODY_BYTES
MAX_BYTES = 16 * 1024

_ROWS = [
    {"day": f"2024-{1 + n // 28:02}-{1 + n % 28:02}", "x": n * 7 % 13, "kind": "ab"[n % 2], "y": n % 9 + 0.5}
    for n in range(48)
]
_DATES = ["%d.%m.%Y %H:%M", "%b %d, %Y %I %p", "%G-W%V", "%Y%m%d", "%Y-%m-%dT%H:%M:%S+02:00", "%d-%b-%y"]
_CONTRACT = """
[before]
file = "operator.py"
inputs = {history = "float[n]? degC", horizon = "int"}
outputs = {history = {type = "float", shape = ["n"]}}
requires = [{rule = "length", port = "history", min = 2, max = 1e3}]
ensures = [{rule = "finite", port = "history"}]
"""
_TASKS = [
    {
        "family": "forecast",
        "period": 7,
        "horizon": 2,
        "unit": "m/s^2",
        "constants": {"g": {"value": 9.8, "unit": "K"}},
    },
    {
        "family": "Gap Fill",
        "window": 10,
        "hidden": 2,
        "constraints": [{"rule": "range", "min": 0, "max": 1e3}],
    },
    {
        "family": "mine",
        "like": "regression",
        "features": ["x", "kind"],
        "train": 10,
        "test": 4,
        "metric": "r2",
    },
    {"family": "classification", "column": "kind", "baseline": "def run(): pass", "cpu_ms": 50},
    {"family": "regression", "text": "day", "group": "kind", "scorer": "pass"},
    {"family": "panel-forecast", "covariates": ["x"], "horizon": 2},
    {"family": "mine", "like": "regression", "fields": {"x": "float[*]"}, "baseline": "pass"},
    {
        "family": "mine",
        "column": None,
        "inputs": {"x": "int"},
        "outputs": {"z": "text"},
        "baseline": "pass",
        "scorer": "pass",
    },
]


def _table(between=","):
    return "".join(between.join(map(str, row)) + "\n" for row in [_ROWS[0], *(one.values() for one in _ROWS)])


def _files():
    array = io.BytesIO()
    numpy.save(array, numpy.array([(one["x"], one["y"]) for one in _ROWS], [("x", "<i2"), ("y", "<f4")]))
    return [
        ("a.csv", _table().encode()),
        ("a.txt", _table(";").replace(".", ",").replace("-", "/").encode()),
        ("a.dat", _table("  ").encode()),
        ("a.tsv", _table("\t").encode("utf-16")),
        ("a.csv.gz", gzip.compress(_table().encode(), mtime=0)),
        ("a.json", json.dumps(_ROWS).encode()),
        ("a.json", json.dumps({name: [one[name] for one in _ROWS] for name in _ROWS[0]}).encode()),
        ("a.jsonl", "\n".join(map(json.dumps, _ROWS)).encode()),
        ("a.npy", array.getvalue()),
    ]


def _dated(form):
    """As a spreadsheet saves it."""
    days = [(datetime(2024, 1, 13) + timedelta(weeks=n)).strftime(form) for n in range(12)]
    rows = (f'"{day}";P{n:03};{n * 7 % 13},5 %;€1.{n}00,00;{n % 2 == 0}\n' for n, day in enumerate(days))
    return f"Flow\n\nday;patient id;y;cost;wet\n{''.join(rows)}Total;;78;;\n".encode()


@functools.cache
def seeds():
    columns = {"forecast": "y", "gap-fill": "y", "regression": "y", "classification": "kind"}
    folders = [
        new_folder("a", family, _table(), column) | {"operator.py": "pass"}
        for family, column in columns.items()
    ]
    folders.append(folders[0] | {MANIFEST: folders[0][MANIFEST] + _CONTRACT})
    tasks = [json.dumps({"name": "a", "column": "y"} | task) for task in _TASKS]
    tables = [[task, *file] for task in [*tasks, ""] for file in _files()]
    tables += [[task, "a.csv", _dated(form)] for task in (tasks[0], "") for form in _DATES]
    return [encode(one) for one in [*folders, *tables]]


def dictionary():
    values = [
        "inf",
        "nan",
        "1e400",
        "1e-400",
        "9" * 20,
        "\\ud800",
        "\\U0011ffff",
        "\\u0000",
        "&a ",
        "*a",
        "!!",
        "1979-05-27",
    ]
    return (
        words(
            "node/updates/folder.py",
            "node/updates/tasks/*.py",
            "verify/gate/notation.py",
            "protocol/workflow.py",
        )
        + values
        + [*TaskOptions.model_fields]
    )


def mutate(data, rng, mutate_bytes):
    if not (tree := trees.tree_of(data)):
        return rng.choice(seeds())
    if isinstance(tree, dict):
        key = rng.choice([MANIFEST, MANIFEST, "SKILL.md", "source.csv"])
        tree[key] = as_text(mutate_bytes(as_bytes(tree[key])))
    elif tree[0] and rng.random() < 0.3:
        tree[0] = as_text(mutate_bytes(as_bytes(tree[0])))
    else:
        tree[2] = mutate_bytes(tree[2])
    return encode(tree)


pump = trees.pumped


def target(data):
    match trees.tree_of(data):
        # The route refuses a file that is not text.
        case dict() as files if all(isinstance(one, str) for one in files.values()):
            with contextlib.suppress(ValidationError, BadInput):
                read_import(ImportRequest(files=files))[0].model_dump_json()
            try:
                folder = read_folder(files)
            except BadFolder:
                return
            _round_trip(folder.skill, folder.task)
        case ["", str() as name, bytes() as content]:
            with contextlib.suppress(Unreadable):
                _check_plain(*read_tidy({name: content}))
        case [str() as description, str() as name, bytes() as content]:
            try:
                _round_trip(make_task(TaskOptions.model_validate_json(description), name, content).task)
            except ValidationError as error:
                explain(error)
            except (Unreadable, InvalidTask):
                pass


def _check_plain(table):
    table.model_dump_json()
    # A cell may be longer than the reader's own limit.
    if len(table.csv) < csv.field_size_limit():
        header, *rows = csv.reader(io.StringIO(table.csv, newline=""))
        assert header == [one.name for one in table.columns] and len(rows) == table.rows
        assert all(len(row) == len(header) for row in rows)


def _round_trip(*values):
    """What was read can be put into a record."""
    for value in values:
        assert type(value).model_validate(decode(encode(value.model_dump()))) == value
