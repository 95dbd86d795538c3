from pathlib import Path
from typing import Annotated, Any

import typer

from cli.client import Client, Refused
from cli.files import read_update_folder
from cli.output import AsJson, inline, say, say_gate, say_json, short


def propose(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An update folder, as `skill new` writes.")],
    force: Annotated[
        bool, typer.Option("--force", help="Publish without trying the gate here first.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Try an update at the gate, and publish it if it passes."""
    files = read_update_folder(folder)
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
