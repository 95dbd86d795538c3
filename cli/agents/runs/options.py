"""The options of `research` and `investigate`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.output import encodable, inline
from protocol.api.research import DEFAULT_TOKENS as DEFAULT_TOKENS
from protocol.api.research import MAX_SUBJECT_CHARS

DEFAULT_DEADLINE_S = 3600
DEFAULT_PARALLEL = 4
_SUFFIXES = (".json", ".md", ".markdown", ".html", ".htm")


def writable(path: Path | None) -> Path | None:
    """Checks the report's path before any tokens are spent."""
    if path and path.suffix.lower() not in _SUFFIXES:
        raise typer.BadParameter("its name must end in .json, .md or .html")
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}")
    return path


def subject_of(words: list[str]) -> str:
    subject = encodable(inline(" ".join(words)))
    if len(subject) > MAX_SUBJECT_CHARS or not any(map(str.isalnum, subject)):
        raise typer.BadParameter(f"give it in words, of at most {MAX_SUBJECT_CHARS:,} characters")
    return subject


Out = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        dir_okay=False,
        callback=writable,
        help="Write the report here, as .json, .md or .html.",
    ),
]
MaxTokens = Annotated[int, typer.Option(min=1, metavar="N", help="Tokens that this start may spend.")]
Deadline = Annotated[
    int,
    typer.Option(min=1, max=10**7, metavar="SECONDS", help="Stop after this long. The same command goes on."),
]
Parallel = Annotated[int, typer.Option(min=1, max=8, metavar="N", help="Questions to ask the model at once.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start anew, and drop this command's unfinished run.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
Repositories = Annotated[
    list[str] | None,
    typer.Option("--repo", metavar="DIR", help="A git repository that may be read. Repeat it for more."),
]
Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "--host", metavar="HOST[:PORT]", help="A host that may be sent GET requests. Repeat it for more."
    ),
]
