"""Furnishes homes, and founds networks in them."""

import contextlib
import random
import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from node.agents import new_token
from node.config_file import commented_config, testnet_config
from node.home import Home, HomeError, write_file
from node.ingest import Ingest, now_ms
from node.recovery.reindex import mark_current
from protocol.charter import PROTOCOL, Charter, Policy
from protocol.errors import explain
from protocol.identity import Key, peer_id
from protocol.invite import Invite
from protocol.record import Record, sign
from storage.local import Local
from storage.memory import Memory
from storage.writer import Writer
from verify.suite.starter import starter_suite

# Below the range from which systems give out ports for outgoing connections.
_TESTNET_PORTS = range(20_000, 32_000)


def furnish(home: Home, config: str | None = None) -> Key:
    """Gives a home the settings, token and key that it lacks, and returns the key."""
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path, text in (
        (home.config, config or commented_config()),
        (home.operator_token, new_token() + "\n"),
        (home.key, secrets.token_hex(32) + "\n"),
    ):
        if not path.exists():
            write_file(path, text)
    return read_key(home)


def read_key(home: Home) -> Key:
    try:
        return Key(bytes.fromhex(home.key.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise HomeError(
            f"{home.path} has no node yet. Make one with `clawnode init` or `clawnode run`"
        ) from None
    except ValueError:
        raise HomeError(f"{home.key} is damaged: it should hold 64 hexadecimal digits. Restore it") from None


def read_network(home: Home) -> Invite | None:
    try:
        return Invite.model_validate_json(home.network.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise HomeError(f"{home.network} is damaged: {explain(error)}") from None


def write_network(home: Home, network: str, addresses: Sequence[str] = (), pin: str | None = None) -> Invite:
    """Keeps the addresses that the home already has for that network and, unless given one, its pin."""
    known = read_network(home)
    if known is None or known.network != network:
        known = Invite(network=network, charter=network, addresses=[])
    addresses = list(dict.fromkeys([*addresses, *known.addresses]))
    # The first charter pins nothing, so an old invite does not loosen a pin.
    invite = Invite(
        network=network, charter=pin if pin and pin != network else known.charter, addresses=addresses
    )
    write_file(home.network, invite.model_dump_json(indent=2) + "\n")
    return invite


def first_records(founder: Key, validators: list[str], policy: Policy | None = None) -> list[Record]:
    """A new network's charter, and the data of its tasks."""
    tasks, data = starter_suite()
    policy = (policy or Policy()).with_added_rules()
    charter = sign(
        Charter(validators=validators, tasks=tasks, policy=policy, protocol=PROTOCOL),
        founder,
        network=None,
        time=now_ms(),
    )
    return [charter, *(sign(chunk, founder, network=charter.id, time=charter.time) for chunk in data)]


@contextlib.asynccontextmanager
async def open_store(home: Home) -> AsyncIterator[Writer]:
    with contextlib.ExitStack() as unopened:
        writer = Writer(unopened.enter_context(contextlib.closing(Local(home.store))))
        unopened.pop_all()
    try:
        if not writer.length:
            await writer.write(mark_current)
        yield writer
    finally:
        await writer.close()


async def write_testnet(folder: Path, validators: int, mirrors: int = 0) -> list[Home]:
    homes = [Home(folder / f"node{number}") for number in range(validators + mirrors)]
    if taken := [home.path for home in homes if home.path.exists()]:
        raise HomeError(f"{taken[0]} already exists. Choose a new folder for the testnet")
    ports = _free_ports(2 * len(homes))
    keys = [furnish(home, testnet_config(ports.pop(), ports[number])) for number, home in enumerate(homes)]
    addresses = [
        f"/ip4/127.0.0.1/tcp/{port}/p2p/{peer_id(key.did)}" for key, port in zip(keys, ports, strict=True)
    ]
    records = first_records(keys[0], [key.did for key in keys[:validators]])
    for home, key in zip(homes, keys, strict=True):
        async with open_store(home) as writer:
            await Ingest(writer, Memory(0), records[0].id, key).submit(records)
        write_network(home, records[0].id, addresses)
    return homes


def _free_ports(count: int) -> list[int]:
    free: list[int] = []
    for port in random.sample(_TESTNET_PORTS, len(_TESTNET_PORTS)):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            free.append(port)
        if len(free) == count:
            return free
    raise HomeError(f"fewer than {count} ports are free on this machine")
