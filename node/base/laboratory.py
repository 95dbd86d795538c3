"""The one SQLite file that holds the agents' runs, reports, readings and memories."""

import contextlib
import sqlite3
from collections.abc import Iterator

from node.base.home import Home, HomeError

VERSION = 2
# It ends the detail of a memory from a run that read a repository or a host.
PRIVATE_MARK = " [private]"
_BUSY_S = 30
# It also brings a file of version 1 up to date, in one transaction. That version did not record which run a
# memory came from, so all of its memories count as private if any run was, or has been forgotten.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, command TEXT NOT NULL, arguments TEXT NOT NULL,
    state TEXT NOT NULL, phase TEXT NOT NULL DEFAULT '', cause TEXT, pid INTEGER,
    starts INTEGER NOT NULL DEFAULT 0, tokens INTEGER NOT NULL DEFAULT 0,
    began_ms INTEGER NOT NULL, deadline_ms INTEGER
);
CREATE UNIQUE INDEX IF NOT EXISTS unfinished ON runs (key) WHERE state != 'done';
CREATE TABLE IF NOT EXISTS steps (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL, result TEXT, trouble TEXT,
    PRIMARY KEY (run, name)
);
CREATE TABLE IF NOT EXISTS phases (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL, progress TEXT NOT NULL,
    PRIMARY KEY (run, name)
);
CREATE TABLE IF NOT EXISTS reports (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, summary TEXT NOT NULL,
    md TEXT NOT NULL, html TEXT NOT NULL, json TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS queue (
    place INTEGER PRIMARY KEY, run INTEGER NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    token_limit INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS readings (
    paper TEXT NOT NULL, model TEXT NOT NULL, basis TEXT NOT NULL, reading TEXT NOT NULL,
    PRIMARY KEY (paper, model, basis)
);
CREATE TABLE IF NOT EXISTS memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT, persona TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
    detail TEXT NOT NULL, merged INTEGER NOT NULL DEFAULT 1, time_ms INTEGER NOT NULL,
    UNIQUE (persona, subject)
);
CREATE VIRTUAL TABLE IF NOT EXISTS memory_words USING fts5 (
    subject, detail, content = memories, content_rowid = id, tokenize = 'porter unicode61'
);
CREATE TRIGGER IF NOT EXISTS remembered AFTER INSERT ON memories BEGIN
    INSERT INTO memory_words (rowid, subject, detail) VALUES (new.id, new.subject, new.detail);
END;
CREATE TRIGGER IF NOT EXISTS forgotten AFTER DELETE ON memories BEGIN
    INSERT INTO memory_words (memory_words, rowid, subject, detail)
    VALUES ('delete', old.id, old.subject, old.detail);
END;
UPDATE memories SET detail = detail || '{PRIVATE_MARK}'
WHERE (SELECT user_version FROM pragma_user_version) = 1 AND persona NOT LIKE 'mcp:%' AND (
    EXISTS (SELECT 1 FROM runs, json_each(arguments) WHERE value IN ('--repo', '--host'))
    OR (SELECT count(*) FROM runs) < (SELECT seq FROM sqlite_sequence WHERE name = 'runs')
);
INSERT INTO memory_words (memory_words) VALUES ('rebuild');
PRAGMA user_version = {VERSION};
COMMIT;
"""


@contextlib.contextmanager
def opened(home: Home) -> Iterator[sqlite3.Connection]:
    if not home.path.is_dir():
        raise HomeError(f"{home.path} is no node's home. Start a node with `clawnode --home {home.path} run`")
    if not home.laboratory.exists():
        home.laboratory.touch(0o600)
    try:
        with contextlib.closing(sqlite3.connect(home.laboratory, timeout=_BUSY_S)) as database:
            database.row_factory = sqlite3.Row
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise HomeError(f"{home.laboratory} was written by a later clawnode. Upgrade this one")
            if version < VERSION:
                database.executescript(_SCHEMA)
            database.execute("PRAGMA foreign_keys = ON")
            yield database
    except sqlite3.OperationalError as error:
        raise HomeError(f"{home.laboratory}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise HomeError(
            f"{home.laboratory}: {error}. Move it away to start with no runs, reports, findings or memories"
        ) from None
