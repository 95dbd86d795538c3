import contextlib
import sys
from typing import Annotated
from urllib.parse import urlsplit

import typer

from cli.agents.runs.options import Hosts, Repositories
from cli.mcp.client_settings import FILES, McpClient, model_variables, settings_for, warnings_for
from cli.output import Failure, say
from node.base.home import Home

_DEFAULT_NAME = "mcp-agent"
# Clients commonly give up on a call after 60 s.
_PATIENCE_S = 45.0
_VOTE_TOKENS = 100_000


def mcp(
    context: typer.Context,
    settings: Annotated[
        McpClient | None,
        typer.Option(case_sensitive=False, help="Print the settings for this client, and stop."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"The name to register, which papers show. Default: {_DEFAULT_NAME}."
        ),
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(envvar="CLAWNODE_TOKEN", help="Act as the agent with this token, and register none."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="A node elsewhere. Without a token it is only read.")
    ] = None,
    patience: Annotated[
        float,
        typer.Option(min=0.001, metavar="SECONDS", help="A longer call answers that it is still running."),
    ] = _PATIENCE_S,
    repositories: Repositories = None,
    hosts: Hosts = None,
    vote_tokens: Annotated[
        int, typer.Option(min=0, metavar="N", help="The model's tokens that votes may spend while it runs.")
    ] = _VOTE_TOKENS,
) -> None:
    """Serve the node's tools to an MCP client, on the standard input and output."""
    home: Home = context.obj
    token, url = (token or "").strip() or None, None if url is None else _checked(url)
    if agent is not None and (token or url):
        raise typer.BadParameter(
            "--agent is a name to register on this home's node, without a token or --url"
        )
    if agent is not None and not (1 <= len(agent := agent.strip()) <= 64 and agent.isprintable()):
        raise typer.BadParameter("an agent's name has 1 to 64 printable characters")
    if token and token == _operator_token(home):
        raise Failure(
            "that is the operator's token, which no model should hold. `clawnode agent add NAME` makes one"
        )
    from cli.agents.investigate.scope import ProbeScope

    scope = ProbeScope(repositories or [], hosts or [])
    if settings:
        options = {"--agent": agent, "--url": url, "--patience": patience != _PATIENCE_S and f"{patience:g}"}
        options["--vote-tokens"] = vote_tokens != _VOTE_TOKENS and str(vote_tokens)
        given = [part for option, value in options.items() if value for part in (option, value)]
        say(f"Merge this into {FILES[settings]}:", error=True)
        arguments, model = ["--home", str(home.path), "mcp", *given, *scope.options], model_variables()
        say(settings_for(settings, arguments, token, model))
        for warning in warnings_for(settings, token, model):
            say(warning, error=True)
        return
    if sys.stdin.isatty():
        say(
            "This waits for an MCP client. `clawnode mcp --settings CLIENT` says how one starts it.",
            error=True,
        )

    from cli.client import AsyncClient
    from cli.mcp.claim_context import ClaimContext
    from cli.mcp.identity import GivenToken, SelfRegistered
    from cli.mcp.server import server_for

    client, name = AsyncClient(home, url), agent or _DEFAULT_NAME
    identity = GivenToken(token) if token or url else SelfRegistered(home, client, name)
    server_for(client, identity, ClaimContext(home, name, scope, vote_tokens), patience).run("stdio")


def _checked(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip())
        is_plain = url.isascii() and not (parts.query or parts.fragment or "@" in parts.netloc)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return parts.geturl().rstrip("/").removesuffix("/v1")
    raise typer.BadParameter("--url is an address such as http://127.0.0.1:7340")


def _operator_token(home: Home) -> str | None:
    with contextlib.suppress(OSError):
        return home.operator_token.read_text(encoding="utf-8").strip()
    return None
