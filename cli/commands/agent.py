import typer

from cli.output import AsJson, say, say_json

group = typer.Typer(name="agent", help="Agents that may write through this node.", no_args_is_help=True)


@group.command()
def add(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Issue a token to a trusted agent, and print it."""
    from node.agents import add_agent
    from node.founding import read_key

    author, token = add_agent(context.obj, read_key(context.obj), name)
    if as_json:
        return say_json({"name": author.name, "did": author.key.did, "token": token})
    say(f"{author.name} signs as {author.key.did}. This token is not shown again:", error=True)
    return say(token)
