import json
from collections.abc import Iterator
from typing import Any

import typer

from cli.client import Client
from cli.output import AsJson, complain, say, say_json, say_table


def peers(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the peers that this node is connected to, has timed out, or knows of."""
    # Addresses are shown only to the operator's token, which a plain read does not send.
    page = json.loads(b"".join(Client(context.obj).download("peers")))
    found = page["items"]
    if as_json:
        for peer in found:
            say_json(peer)
    elif found:
        say_table([["peer", "role", "state", "at", ""], *(row for peer in found for row in _rows(peer))])
    else:
        say("This node knows no peer. `clawnode invite` prints an invite for one.")
    if page["next"]:
        complain(f"these are the first {len(found):,}. The rest are at /v1/peers?cursor={page['next']}")


def _rows(peer: dict[str, Any]) -> Iterator[list[str]]:
    """The peer's own row, then one for each of its other addresses that has failed."""
    addresses = sorted(peer["addresses"], key=lambda one: one["trouble"] != peer["trouble"])
    if peer["direction"]:
        place = "a relay" if peer["relayed"] else peer["ip"]
    else:
        place = _place(addresses.pop(0)) if addresses else ""
    state = peer["direction"] or ("not connected" if peer["state"] == "known" else peer["state"])
    yield [peer["peer"], "validator" if peer["validator"] else "mirror", state, place, _notes(peer)]
    yield from (["", "", "unreachable", _place(one), one["trouble"]] for one in addresses if one["trouble"])


def _place(entry: dict[str, str]) -> str:
    place = entry["address"].partition("/p2p/")[0]
    return f"{place} (a relay)" if "/p2p-circuit/" in entry["address"] else place


def _notes(peer: dict[str, Any]) -> str:
    notes = []
    if peer["direction"]:
        behind = peer["behind"]
        notes.append("not heard yet" if behind is None else f"{behind:,} behind" if behind else "up to date")
    if peer["passed_over"]:
        notes.append(f"{peer['passed_over']:,} passed over")
    if peer["time_out_s"] is not None:
        notes.append(f"{peer['time_out_s']:,} s left")
    if peer["trouble"]:
        notes.append(peer["trouble"])
    return "; ".join(notes)
