import typer

from cli.output import say


def doctor(context: typer.Context) -> None:
    """Check that this home's settings can be read."""
    from node.config import load_settings

    load_settings(context.obj)
    say("The settings can be read.")
