"""Puts a question to a node, and compares its answer with the one that was recorded.

A question has one of `http`, `command` and `tools`. It may `omit` fields that are not stored, such as advice.
"""

import asyncio
import base64
import json
import math
import re

import cbor2
from mcp import Client, StdioServerParameters

FOLDER = "{folder}"


def exported(export):
    """The id, the bytes and the signed fields of each record in an export, read without today's code."""
    for line in export.splitlines():
        if line.startswith(b"record "):
            _, record_id, encoded = line.split()
            raw = base64.b64decode(encoded)
            yield record_id.decode(), raw, cbor2.loads(cbor2.loads(raw)[0])


def call_tools(node, calls):
    async def call_each():
        command, *arguments = node.command("mcp")
        server = StdioServerParameters(command=command, args=arguments, env=node.environment)
        async with Client(server) as client:
            return [await client.call_tool(tool, given) for tool, given in calls]

    results = asyncio.run(call_each())
    assert not any(result.is_error for result in results), results
    return [result.structured_content for result in results]


def _http(node, method, path, body=None, **options):
    reply = node.http(method, path, body, **options)
    # The words of a refusal are not stored.
    return {"status": reply.status} | ({"body": reply.json} if reply.status < 400 else {})


def _command(node, arguments, status):
    arguments = [one.replace(FOLDER, str(node.home.path.parent)) for one in (*arguments, "--json")]
    if not getattr(node, "is_released", False):
        return node.in_process(*arguments, status=status)
    result = node.cli(*arguments)
    assert result.returncode == status and result.stdout, (arguments, result.stderr)
    return list(map(json.loads, result.stdout.splitlines()))


def without(value, names):
    if isinstance(value, dict):
        return {name: without(inner, names) for name, inner in value.items() if name not in names}
    return [without(inner, names) for inner in value] if isinstance(value, list) else value


def ask(node, question):
    if "http" in question:
        answer = _http(node, *question["http"], **question.get("options", {}))
    elif "command" in question:
        answer = _command(node, question["command"], question.get("exit", 0))
    else:
        answer = call_tools(node, question["tools"])
    if question.get("in_any_order"):
        answer["body"]["items"].sort(key=lambda one: one["id"])
    answer = without(answer, question.get("omit", ()))
    text = json.dumps(answer).replace(str(node.home.path.parent), FOLDER)
    # A paper's link has the node's port, which changes from one start to the next.
    return json.loads(re.sub(r'"url": "http://127\.0\.0\.1:\d+/papers/', '"url": "/papers/', text))


def differences(now, then, place=""):
    """Where `now` does not report what was reported `then`. It may have more fields, but not more items."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            if name in now:
                yield from differences(now[name], value, f"{place}.{name}")
            else:
                yield f"{place}.{name} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for number, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, f"{place}[{number}]")
    elif isinstance(then, float) and isinstance(now, float):
        # A task's score is computed again, perhaps on another processor.
        if not math.isclose(now, then, rel_tol=1e-6):
            yield f"{place} was {then}, and is {now}"
    elif (type(now), now) != (type(then), then):
        yield f"{place} was {then!r:.300}, and is {now!r:.300}"
