"""Runs a command of clawnode's as a child process, so that the daemon loads none of an agent's code."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import tempfile

from node.base.home import Home

# For a child that has been told to end to note what it has spent.
_GRACE_S = 3
_MAX_SAID_BYTES = 1000


async def run_command(home: Home, words: list[str]) -> str:
    """Acts as the operator, and says how the process ended. Cancelling this ends it."""
    environment = {name: value for name, value in os.environ.items() if name != "CLAWNODE_TOKEN"}
    with tempfile.TemporaryFile() as said:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "cli.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=said,
            env=environment,
            # Ctrl-C reaches a whole process group, and it is for the daemon to stop its child.
            start_new_session=True,
        )
        assert child.stdin
        try:
            # Any user of the machine can read a process's arguments, so the goal is not among them.
            child.stdin.write(json.dumps(["--home", str(home.path), *words]).encode() + b"\n")
            status = await child.wait()
        finally:
            child.stdin.close()
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(child.wait(), _GRACE_S)
            finally:
                if child.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)
            await child.wait()
        if status < 0:
            return f"it was ended by signal {-status}"
        said.seek(max(0, said.seek(0, os.SEEK_END) - _MAX_SAID_BYTES))
        last = said.read().decode(errors="replace").strip().rpartition("\n")[2]
        return last.removeprefix("clawnode: ") or f"it exited with {status}"
