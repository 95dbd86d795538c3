"""Reads the papers that the user gives as files."""

import hashlib
import itertools
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cli.agents.options import tell
from cli.conversion import front_matter
from cli.conversion.convert import SUFFIXES, convert
from cli.conversion.draft import MAX_SOURCE_BYTES, MAX_TEXT_BYTES
from cli.conversion.pdf.lines import UnreadablePdf, pages_of
from cli.files import read_bytes, read_text
from cli.output import Failure, encodable, inline
from protocol.api.sources import Work
from protocol.markdown.title import title_of, with_lf
from protocol.text import counted

FILE = "file"
MAX_FILES = 100
_AT_ONCE = 4
_TEXT_SUFFIXES = (".md", ".markdown", ".txt")
# A scan may have a library's stamp as text.
_MIN_LETTERS_PER_PAGE = 25
_TITLE_SEARCH_LINES = 30
_MAX_TITLE_CHARS = 200


@dataclass(frozen=True)
class OwnPaper:
    # Its id is a digest of the text, and nothing in it tells of the file's name or place.
    work: Work
    name: str
    text: str
    pages_without_text: int


def read_own_papers(paths: list[Path]) -> list[OwnPaper]:
    """Each text once. If any file cannot be read, it names them all."""
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
    if len(files) > MAX_FILES:
        raise Failure(f"--pdf names more than {MAX_FILES} files. Choose fewer")
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        readings = [pool.submit(_read, file) for file in files]
    if failures := [str(error) for one in readings if isinstance(error := one.exception(), Failure)]:
        raise Failure(
            "\n".join([*failures, "Nothing was asked of the model. Mend or leave out each such file."])
        )
    return list({one.result().work.id: one.result() for one in readings}.values())


def _files_in(path: Path) -> list[Path]:
    """A folder gives its PDFs alone, as its other files may be notes or a PDF's own source."""
    if not os.path.isdir(path):
        return [path]

    def refuse(error: OSError) -> None:
        raise Failure(f"{error.filename}: {error.strerror}")

    found, others = list[Path](), 0
    for folder, folders, names in os.walk(path, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = [Path(folder, name) for name in names if not name.startswith(".")]
        found += [file for file in files if file.suffix.lower() == ".pdf"]
        others += sum(file.suffix.lower() in {*SUFFIXES, *_TEXT_SUFFIXES} - {".pdf"} for file in files)
        if len(found) > MAX_FILES:
            break
    if not found:
        raise Failure(f"{path}: there is no PDF in this folder. Name a file of another format by itself")
    if others:
        tell(
            f"{path}: only its PDFs are read. To add its {counted(others, 'other text')}, give --pdf for each"
        )
    return sorted(found)


def _read(path: Path) -> OwnPaper:
    if not os.path.isfile(path):
        raise Failure(f"{path}: there is no such file or folder")
    content, suffix, blank = read_bytes(path, MAX_SOURCE_BYTES), path.suffix.lower(), 0
    if suffix == ".pdf" or content.startswith(b"%PDF-"):
        title, text, blank = _pdf(path, content)
    elif suffix in _TEXT_SUFFIXES:
        title, text = _manuscript(path, with_lf(read_text(path, MAX_TEXT_BYTES)))
    elif suffix in SUFFIXES:
        title, text = _manuscript(path, convert(path, path.resolve().parent).content)
        # Markdown's escapes would be in the quotations.
        text = re.sub(r"\\([^\w\s])", r"\1", text)
    else:
        raise Failure(f"{path}: it is none of {', '.join(sorted({*SUFFIXES, *_TEXT_SUFFIXES}))}")
    if not any(map(str.isalpha, text)):
        raise Failure(f"{path}: it has no text")
    title, text = (_without_paths(encodable(one), path) for one in (title, text))
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    work = Work(source=FILE, id=digest, title=title[:_MAX_TITLE_CHARS] or "Untitled")
    return OwnPaper(work, encodable(inline(path.name)), text, blank)


def _pdf(path: Path, content: bytes) -> tuple[str, str, int]:
    try:
        pages = pages_of(content)
    except UnreadablePdf as error:
        raise Failure(f"{path}: {error}") from None
    distinct = "".join({line.text for page in pages for line in page})
    if sum(map(str.isalpha, distinct)) <= _MIN_LETTERS_PER_PAGE * len(pages):
        raise Failure(f"{path}: it has next to no text, as a scan has none. Add text to it by OCR")
    top = next(filter(None, pages))[:_TITLE_SEARCH_LINES]
    first = max(top, key=lambda line: (len(line.text.split()) > 1, line.size))
    title = list(itertools.takewhile(lambda line: line.size == first.size, top[top.index(first) :]))
    is_set_apart = len(title) < len(top)
    text = "\n\n".join("\n".join(line.text for line in page) for page in pages)
    return " ".join(line.text for line in (title if is_set_apart else [first])), text, pages.count([])


def _manuscript(path: Path, markdown: str) -> tuple[str, str]:
    stated, body = front_matter.split(markdown, path)
    return title_of(markdown) or "", "\n\n".join([*front_matter.texts(stated.get("abstract")), body])


def _without_paths(text: str, path: Path) -> str:
    """A browser or a word processor prints the file's own path on each page."""
    folders = [re.escape(f"{one}/") for one in (path.parent, Path.home()) if one != one.parent]
    starts = "|".join(["file:/", r"\b[A-Z]:\\(?=\w)", r"(?<![\w/])/(?:home|Users)/", *folders])
    return re.sub(rf"(?:{starts})\S*", "[a local path]", text)
