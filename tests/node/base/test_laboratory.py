"""The agents' database of release 0.1.0 is brought up to date."""

import contextlib
import json
import sqlite3
import tarfile
from pathlib import Path

import pytest

from cli.agents.investigate.memory import PersonaMemory
from node.base import laboratory
from node.base.home import Home, HomeError

FIXTURE = Path(__file__).parents[2] / "formats" / "format-1.tar.xz"


@pytest.fixture(scope="module")
def released():
    with tarfile.open(FIXTURE) as archive:
        return archive.extractfile("./home/laboratory.sqlite").read()


def old_home(folder, released, options=(), *, forgets=False):
    (home := Home(folder)).laboratory.write_bytes(released)
    with contextlib.closing(sqlite3.connect(home.laboratory)) as database, database:
        database.execute(
            "INSERT INTO runs (key, command, arguments, state, began_ms) "
            "VALUES ('k', 'investigate', ?, 'done', 1)",
            [json.dumps(["Pumps", *options])],
        )
        database.execute("DELETE FROM runs WHERE key = 'k' AND ?", [forgets])
        database.execute(
            "INSERT INTO memories VALUES (NULL, 'scout', 'confirmed', 'Xanadu leaks', 'by a test', 1, 1)"
        )
    return home


def rows_of(home):
    with contextlib.closing(sqlite3.connect(home.laboratory)) as database:
        tables = ("runs", "steps", "readings", "memories", "pragma_user_version")
        return [database.execute(f"SELECT * FROM {one}").fetchall() for one in tables]


@pytest.mark.parametrize(
    ("options", "forgets"), [(["--repo", "/a"], False), (["--host", "a"], False), ([], True)]
)
def test_memories_that_may_be_of_a_private_run_are_recalled_only_in_another(
    tmp_path, released, options, forgets
):
    with laboratory.opened(old_home(tmp_path, released, options, forgets=forgets)) as database:
        # As a second process does, if it read the version at the same moment.
        database.executescript(laboratory._SCHEMA)
        memory = PersonaMemory(database)
        assert not memory.recall("scout", "Xanadu", with_private=False)
        assert "Xanadu leaks (by a test [private])" in memory.recall("scout", "Xanadu", with_private=True)
        memory.retract("Xanadu leaks")
        database.execute("INSERT INTO memory_words (memory_words, rank) VALUES ('integrity-check', 1)")


def test_an_upgrade_that_breaks_off_changes_nothing_and_the_next_keeps_every_row(
    tmp_path, released, monkeypatch
):
    before = rows_of(home := old_home(tmp_path, released, ["--repo", "/a"]))
    with monkeypatch.context() as patch:
        patch.setattr(laboratory, "_SCHEMA", laboratory._SCHEMA.replace("COMMIT", "BREAK OFF"))
        with pytest.raises(HomeError), laboratory.opened(home):
            pass
    assert rows_of(home) == before and before[-1] == [(1,)]

    (other := tmp_path / "other").mkdir()
    before = rows_of(home := old_home(other, released))
    with laboratory.opened(home) as database:
        assert "Xanadu" in PersonaMemory(database).recall("scout", "Xanadu", with_private=False)
    assert rows_of(home) == [*before[:-1], [(2,)]]
