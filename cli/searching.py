"""What the searches for Skills and for Operators share."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from cli.output import inline, say, say_json, say_table

Words = Annotated[list[str] | None, typer.Argument(metavar="[WORDS]...", help="Default: list them all.")]
Family = Annotated[str | None, typer.Option(help="Only those for this family of tasks.")]

_DESCRIPTION_CHARS = 60


def say_found(
    items: Iterable[dict[str, Any]],
    noun: str,
    cells: Callable[[dict[str, Any]], list[str]],
    headings: list[str],
    *,
    as_json: bool,
) -> None:
    """Exits 1 if there is none."""
    if not (found := list(items)):
        say(f"No promoted {noun} fits. `clawnode program show` lists what is promoted.", error=True)
        raise typer.Exit(1)
    if as_json:
        for one in found:
            say_json(one)
        return
    rows = [[*cells(one), one["family"], "yes" if one["active"] else "no", _gist(one)] for one in found]
    say_table([[*headings, "family", "active", "description (unverified)"], *rows])


def _gist(item: dict[str, Any]) -> str:
    text = inline(item["unverified"]["description"])
    return text if len(text) <= _DESCRIPTION_CHARS else f"{text[: _DESCRIPTION_CHARS - 3]}..."
