import typer

from cli.client import Client
from cli.output import say


def peers(context: typer.Context) -> None:
    """Show the peers that this node is connected to."""
    for peer in Client(context.obj).items("peers"):
        say(peer["peer"])
