"""TCP sockets whose every byte is paid for. Waiting to read is what slows the sender down."""

import ipaddress
import os
import re
import socket

import trio

from node.p2p.transport.budget import PeerBudget
from node.p2p.transport.interface import Traffic

_ADDRESS = re.compile(r"/(ip4|ip6|dns|dns4|dns6)/([^/]+)/tcp/([0-9]{1,5})")
_ANY_LOCAL = {"dns4": "0.0.0.0", "dns6": "::"}
_BACKLOG_CONNECTIONS = 128
# A read is paid for afterwards, so it is large only while the budget has room for it.
_MIN_READ_BYTES = 64 * 1024
_MAX_READ_BYTES = 256 * 1024


class Socket:
    def __init__(self, stream: trio.SocketStream, budget: PeerBudget, traffic: Traffic) -> None:
        self._stream = stream
        self._traffic = traffic
        self._buffer = bytearray()
        self.budget = budget
        host, port, *_ = stream.socket.getpeername()
        ip = ipaddress.ip_address(host)
        self.ip = str(ip := getattr(ip, "ipv4_mapped", None) or ip)
        # The other end's, as it is seen from here.
        self.address = f"/ip{ip.version}/{self.ip}/tcp/{port}"

    async def read(self, size: int) -> bytes:
        """Exactly `size`: libp2p gives up on a Noise message that arrives in over a hundred pieces."""
        while len(self._buffer) < size:
            await self.budget.cpu_s.wait()
            await self.budget.bytes_in.wait()
            most = int(min(max(self.budget.bytes_in.room, _MIN_READ_BYTES), _MAX_READ_BYTES))
            if not (chunk := await self._stream.receive_some(most)):
                raise EOFError("the connection ended")
            self.budget.bytes_in.charge(len(chunk))
            self._traffic.bytes_in += len(chunk)
            self._buffer += chunk
        data = bytes(memoryview(self._buffer)[:size])
        del self._buffer[:size]
        return data

    async def write(self, data: bytes) -> None:
        await self.budget.bytes_out.spend(len(data))
        self._traffic.bytes_out += len(data)
        await self._stream.send_all(data)

    def reset(self) -> None:
        self._stream.socket.close()


async def connect(address: str) -> trio.SocketStream:
    kind, host, port = _parse(address)
    try:
        return await trio.open_tcp_stream(host, port, local_address=_ANY_LOCAL.get(kind))
    except socket.gaierror:
        raise ConnectionError("its name does not resolve") from None
    except OSError as error:
        # trio's message gives the address and not the cause, which it chains.
        first = getattr(error.__cause__, "exceptions", [error])[0]
        raise ConnectionError(os.strerror(first.errno or 0).lower()) from None


def listen(address: str) -> tuple[trio.SocketListener, str]:
    """Also gives the address with the port that was taken.

    Without SO_REUSEPORT, which libp2p sets: two nodes could then share a port, and split its connections.
    """
    kind, host, port = _parse(address)
    family = socket.AF_INET6 if kind == "ip6" else socket.AF_INET
    server = socket.create_server(
        (host, port),
        family=family,
        backlog=_BACKLOG_CONNECTIONS,
        dualstack_ipv6=host == "::" and socket.has_dualstack_ipv6(),
    )
    listener = trio.SocketListener(trio.socket.from_stdlib_socket(server))
    return listener, f"/{kind}/{host}/tcp/{server.getsockname()[1]}"


def _parse(address: str) -> tuple[str, str, int]:
    if not (match := _ADDRESS.fullmatch(address)):
        raise ValueError(f"not a TCP address: {address}")
    kind, host, port = match.groups()
    # A name in the place of a number would be looked up, and could lead anywhere.
    if kind.startswith("ip") and f"ip{ipaddress.ip_address(host).version}" != kind:
        raise ValueError(f"not an {kind} address: {host}")
    return kind, host, int(port)
