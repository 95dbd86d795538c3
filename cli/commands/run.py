from typing import Annotated

import typer

from cli.output import Failure


def run(
    context: typer.Context,
    vote_now: Annotated[
        bool,
        typer.Option(
            "--vote-now", help="After a rebuild, vote without waiting to catch up. It risks a double vote."
        ),
    ] = False,
) -> None:
    """Run the node in the foreground.

    A new home gets a key, a commented config.toml and a network of its own.
    """
    from node import daemon
    from storage.local import StoreError
    from storage.tier import TierError

    try:
        daemon.run(context.obj, vote_now=vote_now)
    except (StoreError, TierError) as error:
        raise Failure(str(error)) from None
