"""Converts one file to Markdown, by the reader for its suffix."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from cli.conversion import front_matter
from cli.conversion.converted import Converted
from cli.conversion.draft import Draft, first_file
from cli.conversion.latex.reader import read_latex
from cli.conversion.manuscript import read_manuscript
from cli.conversion.pandoc import Unconvertible
from cli.conversion.pdf.reader import read_pdf
from cli.conversion.tree import Node
from cli.conversion.word import read_word
from cli.conversion.writing import markdown
from cli.output import Failure
from verify.cpu import OverBudget, cpu_budget

# Besides what pandoc takes.
MAX_CPU_S = 60


def _read_markdown(source: Path, draft: Draft) -> list[Node]:
    return read_manuscript([source], draft)


_READERS = {
    ".tex": read_latex,
    ".ipynb": _read_markdown,
    ".qmd": _read_markdown,
    ".docx": read_word,
    ".pdf": read_pdf,
}
SUFFIXES = frozenset(_READERS)


def convert(source: Path, root: Path) -> Converted:
    """Reads nothing outside `root`, and writes nothing. The same files always give the same paper."""

    def read(draft: Draft) -> list[Node]:
        if not draft.bytes_of(source).strip():
            raise Unconvertible("it is empty")
        blocks = _READERS[source.suffix.lower()](source, draft)
        # LaTeX, Word and PDF have no place for `run`, `files` or a licence.
        if beside := first_file([source.with_suffix(".yaml"), source.with_suffix(".yml")]):
            draft.front_matter |= front_matter.stated(front_matter.settings_in(draft.text_of(beside), beside))
            draft.note("Front matter is also taken from", beside.name)
        return blocks

    return converted(source, Draft(source.parent, root), f"{source.stem}.md", read)


def converted(source: Path, draft: Draft, name: str, read: Callable[[Draft], list[Node]]) -> Converted:
    try:
        with cpu_budget(MAX_CPU_S):
            content = markdown(read(draft), draft)
    except OverBudget:
        raise Failure(f"{source}: converting it takes more than {MAX_CPU_S} s of CPU") from None
    except Unconvertible as error:
        raise Failure(f"{source}: {error}") from None
    except RecursionError:
        raise Failure(f"{source}: its lists, groups or quotations are nested too deep") from None
    # An image in a comment, or in a part that is hidden, stays behind with it.
    made = {
        path: data
        for path, data in sorted(draft.made.items())
        if os.path.dirname(path) != "figures" or quote(path) in content
    }
    return Converted(content, draft.folder, name, made, draft.notes)
