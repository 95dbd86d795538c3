"""`clawnode runs`: the runs of `research` and `investigate`. `clawnode sign-in` opens their page."""

import textwrap
from typing import Annotated

import typer

from cli.output import AsJson, date, inline, say, say_json, say_table
from node.base.home import Home


def runs(
    context: typer.Context,
    forget: Annotated[
        int | None,
        typer.Option(min=1, max=10**12, metavar="RUN", help="Drop this run, so that nothing takes it up."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the runs of `research` and `investigate`. Exit 1 if one has failed or is overdue."""
    say_runs(context.obj, None, as_json, forget)


def sign_in(context: typer.Context) -> None:
    """Print a link that signs one browser in to the node's research page. It works once."""
    from cli.client import Client
    from protocol.api.research import SignInCode

    client = Client(context.obj)
    say(f"{client.url}/sign-in#{client.post(SignInCode, 'sessions', 'codes').code}")
    say("Open this link. If you reach the node at another address, paste it at /sign-in there.", error=True)


def say_runs(home: Home, command: str | None, as_json: bool, forget: int | None = None) -> None:
    from node.base.laboratory import opened
    from node.base.runs import Runs

    with opened(home) as database:
        if forget:
            Runs(home, database).forget(forget)
        listed = Runs(home, database).latest(command)
    stuck = [one for one in listed if one.state in ("failed", "overdue")]
    if as_json:
        for one in listed:
            say_json(one)
    elif not listed:
        say("No runs yet. `clawnode research GOAL` and `clawnode investigate TOPIC` start one.")
    else:
        rows = [
            [
                one.id,
                one.state,
                "" if one.state == "done" else one.phase,
                date(one.began),
                one.starts,
                f"{one.tokens:,}",
                f"{one.command} {textwrap.shorten(one.subject, 50, placeholder='…')}",
            ]
            for one in listed
        ]
        say_table([["run", "state", "phase", "began", "starts", "tokens", "command"], *rows])
        for one in (one for one in listed if one.cause):
            say(f"\nRun {one.id}: {inline(one.cause)}")
            if one in stuck or one.state == "stopped":
                say(f"This takes it up, with any --out or --publish: {inline(one.again)}")
    raise typer.Exit(1 if stuck else 0)
