"""Runs a model that is a local program."""

import asyncio
import contextlib
import json
import os
import signal
from typing import Any

from verify.clients.models.errors import NoAnswer
from verify.clients.models.replies import MAX_REPLY_BYTES
from verify.clients.streams import read_bounded

_REAP_S = 1
_REMEDY = "Check `command`, and run it by hand to see its errors"


async def run(command: list[str], request: dict[str, Any]) -> str:
    """The question goes to its input, and never into its arguments."""
    pipe = asyncio.subprocess.PIPE
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("CLAWNODE_", "AWS_"))
    }
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=pipe,
            stdout=pipe,
            stderr=asyncio.subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise NoAnswer(
            "its command cannot be started", said=str(error), remedy=_REMEDY, is_free=True, is_down=True
        ) from None
    assert process.stdin and process.stdout
    try:
        # It is buffered, so a command that reads nothing holds nobody up.
        with contextlib.suppress(OSError, RuntimeError):
            process.stdin.write(json.dumps(request).encode())
            process.stdin.close()
        output = await read_bounded(process.stdout, MAX_REPLY_BYTES, NoAnswer)
        if status := await process.wait():
            raise NoAnswer(f"its command exited with {status}", remedy=_REMEDY)
        return output.decode(errors="replace")
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        # Its pipes close only once they are read to the end.
        with contextlib.suppress(TimeoutError, NoAnswer):
            async with asyncio.timeout(_REAP_S):
                await read_bounded(process.stdout, MAX_REPLY_BYTES, NoAnswer)
                await process.wait()
