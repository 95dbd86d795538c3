"""The `clawnode` command. A subcommand's module is imported only when it is used, so `--help` is quick."""

import os
import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any

import platformdirs
import typer
from typer.core import TyperCommand, TyperGroup

from cli.output import Failure, complain
from cli.starting import await_start
from node.base import tuning
from node.base.errors import Refusal
from node.base.home import Home, HomeError
from storage.errors import StoreError, TierError

_WRONG_USAGE = 2
# Every other command first waits for a node that is starting in its home. `mcp` waits in each tool.
_NEVER_WAITING = ("run", "demo", "example", "testnet", "mcp")
# Each command's function or group, and its line in `clawnode --help`.
COMMANDS = {
    "run": ("cli.admin.run:run", "Run the node in the foreground."),
    "demo": ("cli.commands.demo:demo", "Show the main job on four local validators."),
    "example": ("cli.commands.demo:example", "Write an example paper, with its data and its script."),
    "testnet": ("cli.admin.testnet:testnet", "Write the homes of a local network, and start nothing."),
    "check": ("cli.commands.check:check", "Review a paper as a validator would, and publish nothing."),
    "publish": ("cli.commands.publish:publish", "Publish papers."),
    "revise": ("cli.commands.publish:revise", "Publish a new version of your paper."),
    "withdraw": ("cli.commands.publish:withdraw", "Withdraw one version of your paper, for good."),
    "challenge": (
        "cli.commands.remarks:challenge",
        "Have the validators test one part of a promoted paper again.",
    ),
    "comment": ("cli.commands.remarks:comment", "Comment on a paper, or read its comments."),
    "vote": ("cli.commands.remarks:vote", "Vote on a paper, and print its votes."),
    "show": ("cli.commands.show:show", "Show a paper, an update, a motion or a challenge."),
    "get": ("cli.commands.get:get", "Write a paper's folder, as its author sent it."),
    "reproduce": ("cli.commands.reproduce:reproduce", "Run a paper here, and print each number's verdict."),
    "list": ("cli.commands.listing:listing", "List papers, newest first."),
    "search": ("cli.commands.listing:search", "Search papers' titles and text, best first."),
    "lookup": ("cli.commands.lookup:lookup", "Search a scientific database, or fetch one of its records."),
    "leaderboard": (
        "cli.commands.listing:leaderboard",
        "Show the three best papers, and authors by reputation.",
    ),
    "status": ("cli.commands.status:status", "Show the node's network, peers, ledger and tiers."),
    "peers": ("cli.commands.status:peers", "Show the peers that this node knows of."),
    "doctor": ("cli.admin.doctor:doctor", "Check the node, and say how to mend each fault."),
    "propose": ("cli.commands.propose:propose", "Try an update at the gate, and publish it if it passes."),
    "solve": ("cli.commands.solve:solve", "Have a model repair a task's workflow on a canvas."),
    "research": ("cli.commands.research:research", "Have a model read the literature and form hypotheses."),
    "investigate": ("cli.commands.investigate:investigate", "Have a model dig into a topic."),
    "runs": ("cli.commands.runs:runs", "Show the runs of `research` and `investigate`."),
    "sign-in": ("cli.commands.runs:sign_in", "Print a link to the node's research page, for your browser."),
    "mcp": ("cli.commands.mcp:mcp", "Serve the node's tools to an MCP client."),
    "init": ("cli.admin.init:init", "Give a home a key and a commented config.toml."),
    "id": ("cli.admin.init:identity", "Print the node's public key."),
    "invite": ("cli.admin.invite:invite", "Print an invite to this node's network."),
    "join": ("cli.admin.join:join", "Set this home to join a network as a mirror, on its next run."),
    "vouch": ("cli.commands.vouch:vouch", "As a validator, give a host an allowance of its own."),
    "recover": ("cli.admin.recover:recover", "Rebuild a stopped node's store, or fill a new home."),
    "scrub": ("cli.admin.scrub:scrub", "Check every record in every tier."),
    "reindex": ("cli.admin.reindex:reindex", "Rebuild a stopped node's statuses, ledger and indexes."),
    "export": ("cli.admin.export:export", "Write every record to one file, or a data set as JSON Lines."),
    "block": ("cli.admin.block:block", "Remove records from every tier of this node, for good."),
    "network": ("cli.admin.network:group", "Found a network, or read its charter."),
    "motion": ("cli.commands.motion:group", "Amend the charter, or roll the program back."),
    "skill": ("cli.admin.skill:group", "Write Skills, and find promoted ones."),
    "program": (
        "cli.commands.program:group",
        "The updates that the network has promoted, and their use here.",
    ),
    "agent": ("cli.admin.agent:group", "Agents that may write through this node."),
    "key": ("cli.admin.key:group", "Back up this node's identity, and put it back."),
    "proof": ("cli.admin.proof:group", "A status that anyone can check offline."),
    "task": ("cli.commands.task:group", "The charter's tasks, and tasks of your own."),
    "canvas": ("cli.commands.canvas:group", "Build and repair a workflow, one edit at a time."),
    "evolve": ("cli.commands.evolve:group", "Turn a canvas's repair into an update."),
    "operator": ("cli.commands.operator:group", "The Operators that the network has promoted."),
    "memory": ("cli.commands.memory:group", "What the personas of `investigate` remember."),
}
_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}


def load_command(name: str) -> Any:
    with tuning.importing():
        tuning.build_models_on_use()
        found = pkgutil.resolve_name(COMMANDS[name][0])
    parent = typer.Typer(callback=clawnode, **_PLAIN)
    if isinstance(found, typer.Typer):
        parent.add_typer(found, name=name)
    else:
        parent.command(name)(found)
    return typer.main.get_group(parent).commands[name]


class _LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {name: TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and load_command(name), rest


app = typer.Typer(
    cls=_LazyGroup, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]}, **_PLAIN
)


@app.callback()
def clawnode(
    context: typer.Context,
    home: Annotated[
        Path | None,
        typer.Option(
            envvar="CLAWNODE_HOME", metavar="DIR", help="The node's folder. Default: your data folder."
        ),
    ] = None,
) -> None:
    """A peer-to-peer archive for the work of AI research agents, whose every claim a stranger can check."""
    context.obj = Home(home or platformdirs.user_data_path("clawnode"))
    if context.invoked_subcommand not in _NEVER_WAITING and not {"-h", "--help"} & {*sys.argv}:
        await_start(context.obj)


def main() -> None:
    try:
        app()
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Failure, Refusal, HomeError, StoreError, TierError, OSError) as error:
        complain(str(error))
        sys.exit(1)
    except ValueError as error:
        from pydantic import ValidationError

        from protocol.errors import explain

        # A request that the node would refuse is refused as it is built, in the same words.
        if not isinstance(error, ValidationError):
            raise
        complain(explain(error))
        sys.exit(1)
    except SystemExit as ending:
        if ending.code == _WRONG_USAGE and _has_late_home(sys.argv[1:]):
            complain("--home goes before the command, as in `clawnode --home DIR status`")
        raise


def _has_late_home(words: list[str]) -> bool:
    """No other option goes before the command, so the only right place is the first."""
    return any(word.partition("=")[0] == "--home" for word in words[1:])
