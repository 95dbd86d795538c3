from pathlib import Path
from typing import Annotated, Literal

import typer

from cli.files import read_text
from cli.output import Failure, say
from protocol.limits import MAX_WINDOW_SAMPLES

_MAX_TABLE_BYTES = 32 * 1024 * 1024

group = typer.Typer(name="skill", help="Write Skill/Operator updates.", no_args_is_help=True)


@group.command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, whose name is the Skill's.")],
    family: Annotated[Literal["forecast", "gap-fill"], typer.Option(case_sensitive=False)],
    source: Annotated[Path, typer.Option(metavar="CSV", help="A table of your series, a row a sample.")],
    column: Annotated[str, typer.Option(help="The column that holds it.")],
    period: Annotated[float | None, typer.Option(min=1, help="For forecast: samples in one season.")] = None,
    horizon: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_WINDOW_SAMPLES, help="For forecast: samples ahead. Default: 6."),
    ] = None,
) -> None:
    """Write a working update folder, with an example Operator to replace."""
    from verify.suite.folder import BadFolder, new_folder
    from verify.suite.table import Unreadable, read_column

    if folder.exists() and any(folder.iterdir()):
        raise Failure(f"{folder} is not empty. Choose a new folder")
    try:
        files = new_folder(
            folder.resolve().name, family, read_text(source, _MAX_TABLE_BYTES), column, period, horizon
        )
    except (Unreadable, BadFolder) as error:
        raise Failure(f"{source}: {str(error).removeprefix('source.csv: ')}") from None
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    series = read_column(files["source.csv"], "value")
    gaps = series.count(None)
    say(
        f"Read {len(series) - gaps:,} values and {gaps:,} gap{'' if gaps == 1 else 's'}: "
        f"the first is {series[0]:.12g} and the last {series[-1]:.12g}."
    )
    say(f"Wrote {', '.join(files)} in {folder}.")
    say(f"Put your repair in operator.py and describe it in SKILL.md. Then: clawnode propose {folder}")
    say("Proposing makes this data public: source.csv is published with the update.")
