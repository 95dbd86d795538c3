from typing import Annotated

import typer

from cli.agents.options import tell
from cli.agents.runs.options import DEFAULT_TOKENS, MaxTokens
from cli.output import AsJson, complain, date, encodable, inline, say, say_json

group = typer.Typer(name="memory", help="What the personas of `investigate` remember.", no_args_is_help=True)

Persona = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Only this one's: scout, auditor, developer, researcher, writer, or mcp:AGENT."
    ),
]


@group.command()
def search(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="With none, it gives the newest.")] = None,
    persona: Persona = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, metavar="N")] = 20,
    as_json: AsJson = False,
) -> None:
    """Find confirmed findings and mistakes that have all the words. Exit 1 if there is none."""
    from cli.agents.investigate.memory import PersonaMemory
    from node.base.laboratory import opened

    with opened(context.obj) as database:
        found = PersonaMemory(database).search(" ".join(words or []), _persona_name(persona), limit)
    for one in found:
        if as_json:
            say_json(one)
        else:
            say(f"{date(one.time_ms)}  {inline(one.persona)}, {one.kind}\n  {inline(one.text)}")
    if not found:
        complain("no memory has those words" if words else "nothing is remembered yet")
        raise typer.Exit(1)


@group.command()
def compact(
    context: typer.Context,
    persona: Persona = None,
    keep: Annotated[
        int, typer.Option(min=0, metavar="N", help="Leave each one's newest N of each kind as they are.")
    ] = 20,
    max_tokens: MaxTokens = DEFAULT_TOKENS,
    as_json: AsJson = False,
) -> None:
    """Have the model merge older memories. Hashes, addresses and numbers are kept whole."""
    import asyncio

    from cli.agents.investigate import compaction
    from cli.agents.investigate.memory import PersonaMemory
    from cli.agents.model_client import ModelClient, model_settings
    from node.base.laboratory import opened
    from node.base.runs import Runs

    name, model_client = _persona_name(persona), ModelClient(model_settings(context.obj), max_tokens, tell)
    with opened(context.obj) as database, Runs(context.obj, database).locked("compaction"):
        done = asyncio.run(compaction.compact(PersonaMemory(database), model_client, name, keep, tell))
    if as_json:
        say_json(done)
    else:
        say(
            f"{done.entries_before:,} entries are now {done.entries_after:,}, and "
            f"{done.characters_before:,} characters {done.characters_after:,}."
        )
    for error in done.troubles:
        complain(inline(error))
    raise typer.Exit(1 if done.troubles else 0)


def _persona_name(persona: str | None) -> str | None:
    from cli.agents.investigate.personas import NAMES

    if persona is None or (persona := encodable(persona.strip())).startswith("mcp:"):
        return persona
    if persona.lower() not in NAMES:
        raise typer.BadParameter(f"the personas are {', '.join(NAMES)}, and mcp:AGENT for an outside agent")
    return persona.lower()
