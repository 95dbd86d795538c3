from pathlib import Path
from typing import Annotated, Any

import typer

from cli.client import Client, Refused
from cli.files import read_text
from cli.output import AsJson, Failure, inline, say, say_gate, say_json, short

_SENT = {".md", ".py", ".toml", ".csv", ".tsv"}
_MAX_FILE_BYTES = 7 * 1024 * 1024


def propose(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An update folder, as `skill new` writes.")],
    force: Annotated[
        bool, typer.Option("--force", help="Publish without trying the gate here first.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Try an update at the gate, and publish it if it passes."""
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder. `clawnode skill new` writes one")
    files = {
        file.name: read_text(file, _MAX_FILE_BYTES)
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in _SENT and not file.name.startswith(".") and file.is_file()
    }
    try:
        _, answer = Client(context.obj).post("updates", body={"files": files, "force": force})
    except Refused as refusal:
        if gate := refusal.problem.get("gate"):
            if as_json:
                say_json({"id": None, "status": None, "gate": gate})
            else:
                say_gate(gate["evidence"])
        raise
    if as_json:
        say_json(answer)
    else:
        _say_published(answer)


def _say_published(answer: dict[str, Any]) -> None:
    if gate := answer["gate"]:
        say_gate(gate["evidence"])
        for reason in gate["reasons"]:
            say(inline(reason))
    say(f"Published {answer['id']}")
    say(f"Validators now run the gate themselves. Follow them with: clawnode show {short(answer['id'])}")
