"""A paper while it is converted: the files that it may read, and what has been gathered so far."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cli.files import read_bytes, read_text
from cli.output import Failure
from protocol.limits import MAX_PAPER_FILES_BYTES
from protocol.markdown.title import with_lf

MAX_SOURCE_BYTES = 64 * 2**20
MAX_TEXT_BYTES = 8 * 2**20
MAX_READS = 2000
_MAX_LISTED = 8


@dataclass
class Draft:
    # The Markdown's links start here.
    folder: Path
    root: Path
    front_matter: dict[str, Any] = field(default_factory=dict)
    made: dict[str, bytes] = field(default_factory=dict)
    # Each note's sentence, and the things that it lists.
    _notes: dict[str, dict[str, None]] = field(default_factory=dict)
    _reads: int = 0
    _text_bytes: int = 0

    def note(self, sentence: str, *things: str) -> None:
        self._notes.setdefault(sentence, {}).update(dict.fromkeys(things))

    @property
    def notes(self) -> list[str]:
        return [
            f"{sentence}: {_listed(things)}." if things else f"{sentence}."
            for sentence, things in self._notes.items()
        ]

    def is_inside(self, path: Path) -> bool:
        """Follows symbolic links. No file has a NUL in its name, and `realpath` takes none."""
        return Path(os.path.realpath(str(path).replace("\0", ""))).is_relative_to(os.path.realpath(self.root))

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.folder)).as_posix()

    def bytes_of(self, path: Path, max_bytes: int = MAX_SOURCE_BYTES) -> bytes:
        return read_bytes(self._allowed(path), max_bytes)

    def text_of(self, path: Path, encoding: str | None = None) -> str:
        """`encoding` is one that the manuscript declares. The limit is on all its text together."""
        if encoding:
            text = self.bytes_of(path, MAX_TEXT_BYTES).decode(encoding, errors="replace")
        else:
            text = read_text(self._allowed(path), MAX_TEXT_BYTES)
        return with_lf(self.counted(text, path))

    def counted(self, text: str, path: Path | None = None) -> str:
        """All text passes here: what is read from `path`, and what a macro or a shortcode repeats."""
        self._text_bytes += len(text.encode())
        if self._text_bytes > MAX_TEXT_BYTES:
            cause = f"{path}: with it" if path else f"{self.folder}: with its macros and shortcodes filled in"
            raise Failure(f"{cause}, the manuscript's text is more than {MAX_TEXT_BYTES:,} bytes")
        return text

    def count_file(self, path: Path) -> None:
        """One that is read, or that the manuscript holds within itself."""
        self._reads += 1
        if self._reads > MAX_READS:
            raise Failure(f"{path}: a manuscript may read or embed files {MAX_READS:,} times")

    def add(self, name: str, content: bytes) -> str:
        self.count_file(self.folder / name)
        self.made[name] = content
        if sum(map(len, self.made.values())) > MAX_PAPER_FILES_BYTES:
            raise Failure(f"{self.folder / name}: the paper's files are over {MAX_PAPER_FILES_BYTES:,} bytes")
        return name

    def add_figure(self, content: bytes, suffix: str) -> str:
        """Named by its content, so that it takes the place of no file of the author's."""
        return self.add(f"figures/{hashlib.sha256(content).hexdigest()[:12]}{suffix}", content)

    def _allowed(self, path: Path) -> Path:
        if not self.is_inside(path):
            raise Failure(
                f"{path}: it is outside {self.root}, so it is not read. "
                "If it belongs to the paper, name a folder that holds both with --root"
            )
        if not os.path.isfile(path):
            raise Failure(f"{path}: there is no such file")
        self.count_file(path)
        return path


def first_file(paths: Iterable[Path]) -> Path | None:
    return next(filter(os.path.isfile, paths), None)


def _listed(things: Iterable[str]) -> str:
    names = [" ".join(thing.split())[:100] for thing in things]
    more = f", and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more
