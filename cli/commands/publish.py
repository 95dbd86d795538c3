from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from cli.client import Client, Refused
from cli.files import read_text
from cli.output import AsJson, Failure, complain, inline, say, say_json
from protocol.limits import MAX_RECORD_BYTES, MAX_TITLE_CHARS
from verify.paper.title import title_of

_IN_FOLDERS = {".md", ".markdown"}
_BY_NAME = _IN_FOLDERS | {".txt", ""}


def publish(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Markdown files, or folders of them.")
    ],
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for each verdict; exit 1 unless promoted.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Publish papers. Publishing one again changes nothing."""
    client, failed = Client(context.obj), False
    for file in _files(paths):
        try:
            text = _paper_in(file)
            title = title_of(text) or file.stem[:MAX_TITLE_CHARS]
        except Failure as failure:
            failed = _skip(file, str(failure), as_json)
            continue
        try:
            code, answer = client.post(
                "papers", body={"title": title, "content": text}, wait="verdict" if wait else None
            )
        except Refused as refusal:
            failed = _skip(file, f"{file}: {refusal}", as_json)
            continue
        if as_json:
            say_json(
                {"file": str(file), "id": answer["id"], "status": answer["status"], "created": code == 201}
            )
        else:
            _say_published(file, answer, code == 201)
        failed |= wait and answer["status"] not in ("promoted", "canonical")
    if failed:
        raise typer.Exit(1)


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        found = [
            file
            for file in (sorted(path.rglob("*")) if path.is_dir() else [])
            if file.suffix.lower() in _IN_FOLDERS
            and not file.is_dir()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        yield from found or [path]


def _paper_in(file: Path) -> str:
    if file.is_dir():
        raise Failure(f"{file}: the folder holds no Markdown files")
    if file.exists() and file.suffix.lower() not in _BY_NAME:
        raise Failure(f"{file}: only Markdown can be published. Convert it, and name it .md")
    # CRLF line ends shrink on the way in, so the node has the last word on size.
    return read_text(file, 2 * MAX_RECORD_BYTES)


def _skip(file: Path, cause: str, as_json: bool) -> bool:
    complain(cause)
    if as_json:
        say_json({"file": str(file), "id": None, "status": None, "created": False, "error": cause})
    return True


def _say_published(file: Path, answer: dict[str, Any], created: bool) -> None:
    say(f"{answer['id']}  {answer['status']:<9}  {inline(file)}{'' if created else ' (published before)'}")
    objections = {
        reason
        for review in answer.get("reviews", [])
        if review["verdict"] == "reject"
        for reason in review["reasons"]
    }
    for reason in sorted(objections):
        say(f"  {inline(reason)}")
    for awaited in answer.get("waiting_for", []):
        say(f"  waiting for {awaited['validator']}: {inline(awaited['reason'])}")
