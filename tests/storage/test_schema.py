"""Every key of the store is declared in storage/schema.py, and belongs to one table."""

import ast
import itertools
from pathlib import Path
from typing import get_args

import pytest

from consensus.view import LazyTable, View
from storage import schema
from storage.local import Space
from storage.table import Table
from tests.support.schema import declared

ROOT = Path(schema.__file__).parents[1]
# inputs.py only passes on the keys that it is given.
MAY_NAME_KEYS = {"storage/schema.py", "storage/table.py", "storage/local.py", "storage/inputs.py"}


def raw_accesses(source):
    """The numbers of the lines that give a space to a reader or a batch, or that declare a table."""
    found = []
    for call in (one for one in ast.walk(ast.parse(source)) if isinstance(one, ast.Call)):
        name, first = ast.unparse(call.func), call.args[0] if call.args else None
        owner, _, method = name.rpartition(".")
        names_a_space = isinstance(first, ast.Constant) and first.value in get_args(Space)
        is_store = owner.rpartition(".")[2].lstrip("_") in ("txn", "batch", "reader", "staged")
        is_access = method in ("get", "put", "delete", "scan") and len(call.args) > 1
        declares = "storage.table" in source and name in ("Table", "KeySet", "Cell", "Flag")
        if declares or (is_access and (is_store or names_a_space)):
            found.append(call.lineno)
    return found


def test_no_key_belongs_to_two_tables():
    for one, other in itertools.permutations(declared(), 2):
        start = other.prefix if isinstance(other, Table) else other.key
        if one.space == other.space:
            assert not (start.startswith(one.prefix) if isinstance(one, Table) else start == one.key), start


def test_the_fold_has_a_table_for_each_kind_of_row():
    assert set(schema.FOLD) == {name for name, one in vars(View).items() if isinstance(one, LazyTable)}


def test_no_other_module_names_a_key():
    found = {}
    for path in (path for package in ("storage", "node", "cli") for path in (ROOT / package).rglob("*.py")):
        name, source = str(path.relative_to(ROOT)), path.read_text()
        may_use_the_store = "storage" in source or "node.store" in source or ".local." in source
        if may_use_the_store and name not in MAY_NAME_KEYS and (lines := raw_accesses(source)):
            found[name] = lines
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        'view.get("state", "owner")',
        "self._batch.put(space, key, value)",
        'from storage.table import KeySet\nKeySet("state", "mine/")',
    ],
)
def test_a_key_outside_the_schema_is_noticed(source):
    assert raw_accesses(source)
