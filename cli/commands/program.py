import typer

from cli.client import Client
from cli.output import AsJson, say, say_json, say_table, short

group = typer.Typer(name="program", help="The updates that the network has promoted.", no_args_is_help=True)


@group.command()
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the network's snapshot: its updates, in order."""
    program = Client(context.obj).get("program")
    if as_json:
        return say_json(program)
    say(f"snapshot {program['id']}")
    if not program["skills"]:
        return say("No update has been promoted, so every task is planned with its baseline.")
    rows = [
        [
            one["height"],
            one["family"],
            one["name"] or "(not here yet)",
            one["id"],
            short(one["snapshot_before"]),
        ]
        for one in program["skills"]
    ]
    return say_table([["height", "family", "skill", "update", "snapshot before it"], *rows])
