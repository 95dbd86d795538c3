from pathlib import Path
from typing import Annotated, Any

import typer

from cli.client import Client, Refused
from cli.files import read_update_folder
from cli.output import AsJson, inline, say, say_gate, say_json, short

Force = Annotated[bool, typer.Option("--force", help="Publish without trying the gate here first.")]


def propose(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An update folder, as `skill new` writes.")],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Try an update at the gate, and publish it if it passes."""
    body = {"files": read_update_folder(folder), "force": force}
    publish_update(Client(context.obj), ("updates",), body, as_json)


def publish_update(client: Client, path: tuple[str, ...], body: object, as_json: bool) -> None:
    try:
        _, answer = client.post(*path, body=body)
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
