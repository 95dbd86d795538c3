from typing import Annotated

import typer

from cli.output import AsJson, Failure, say, say_json


def recover(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Option("--from", metavar="SOURCE", help="s3 for the configured bucket, or a git path or URL."),
    ],
    network: Annotated[
        str | None, typer.Option(metavar="ID", help="Which, if the source holds several.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild a stopped node's store, or fill a new home."""
    import asyncio

    from node import recovery
    from storage.local import StoreError
    from storage.tier import TierError

    had_key = context.obj.key.exists()
    try:
        report = asyncio.run(recovery.recover(context.obj, source, network))
    except (StoreError, TierError) as error:
        raise Failure(str(error)) from None
    if as_json:
        say_json(report.model_dump())
    else:
        say(f"Restored {report.restored:,} records of {report.network}; {report.held:,} were here.")
        for record_id in report.damaged:
            say(f"damaged in the source: {record_id}")
        for record_id in report.missing:
            say(f"cited, but missing: {record_id}")
        for record_id, reason in report.unadmitted.items():
            say(f"not admitted: {record_id}: {reason}")
        if not had_key:
            say(f"This home has a new key. To be the old node again, put its key in {context.obj.key}.")
    if not report.is_whole:
        raise typer.Exit(1)
