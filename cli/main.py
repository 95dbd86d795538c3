"""The `clawnode` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from cli.commands import (
    agent,
    block,
    canvas,
    check,
    demo,
    doctor,
    evolve,
    export,
    identity,
    init,
    investigate,
    invite,
    join,
    key,
    leaderboard,
    listing,
    lookup,
    mcp,
    memory,
    motion,
    network,
    operator,
    peers,
    program,
    proof,
    propose,
    publish,
    recover,
    reindex,
    remarks,
    research,
    revise,
    run,
    runs,
    scrub,
    search,
    show,
    skill,
    solve,
    status,
    task,
    testnet,
    vouch,
    withdraw,
)
from cli.output import Failure, complain
from node.home import Home, HomeError
from storage.errors import StoreError, TierError

_WRONG_USAGE = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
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


app.command()(run.run)
app.command()(demo.demo)
app.command()(testnet.testnet)
app.command()(check.check)
app.command()(publish.publish)
app.command()(revise.revise)
app.command()(withdraw.withdraw)
app.command()(remarks.challenge)
app.command()(remarks.comment)
app.command()(remarks.vote)
app.command()(show.show)
app.command("list")(listing.listing)
app.command()(search.search)
app.command()(lookup.lookup)
app.command()(leaderboard.leaderboard)
app.command()(status.status)
app.command()(peers.peers)
app.command()(doctor.doctor)
app.command()(propose.propose)
app.command()(solve.solve)
app.command()(research.research)
app.command()(investigate.investigate)
app.command()(runs.runs)
app.command()(mcp.mcp)
app.command()(init.init)
app.command("id")(identity.identity)
app.command()(invite.invite)
app.command()(join.join)
app.command()(vouch.vouch)
app.command()(recover.recover)
app.command()(scrub.scrub)
app.command()(reindex.reindex)
app.command()(export.export)
app.command()(block.block)
for group in (network.group, motion.group, skill.group, program.group, agent.group, key.group, proof.group):
    app.add_typer(group)
for group in (task.group, canvas.group, evolve.group, operator.group, memory.group):
    app.add_typer(group)


def main() -> None:
    try:
        app()
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Failure, HomeError, StoreError, TierError, OSError) as error:
        complain(str(error))
        sys.exit(1)
    except SystemExit as ending:
        if ending.code == _WRONG_USAGE and _has_late_home(sys.argv[1:]):
            complain("--home goes before the command, as in `clawnode --home DIR status`")
        raise


def _has_late_home(words: list[str]) -> bool:
    """No other option goes before the command, so the only right place is the first."""
    return any(word.partition("=")[0] == "--home" for word in words[1:])
