"""What a peer sends once it is connected: a message; or [layer, bytes], read from a stream at that layer."""

import contextlib
import functools
import struct
from types import SimpleNamespace

import trio
from libp2p.crypto.ed25519 import create_new_key_pair
from libp2p.peer.id import ID
from libp2p.protocol_muxer.exceptions import MultiselectError
from libp2p.pubsub.pb import rpc_pb2
from libp2p.utils.varint import encode_varint_prefixed
from trio.testing import MockClock

from node.base.limits import PeerLimits
from node.p2p.discovery.scopes import scope_of
from node.p2p.sync.sync_server import SyncServer
from node.p2p.transport import frames, requests
from node.p2p.transport.budget import PeerBudgets
from node.p2p.transport.circuit import Circuit
from node.p2p.transport.connection import Connection, StreamHandler
from node.p2p.transport.interface import Traffic
from node.p2p.transport.parts import PartsServer
from node.p2p.transport.pubsub import Pubsub
from node.p2p.transport.router import PROTOCOL, frame_of
from protocol import wire
from protocol.encoding import encode
from protocol.errors import Invalid
from protocol.limits import MAX_FRAME_BYTES
from protocol.record import parse
from protocol.stamp import work_of
from storage import log
from storage.local import Batch
from tests.fuzz import trees
from tests.fuzz.material import VECTORS, Empty, words

LIMIT = MAX_FRAME_BYTES

_RECORDS = [parse(bytes.fromhex(one["record"])) for one in VECTORS["records"]]
_NETWORK = _RECORDS[0].id
_TOPIC = wire.topic(_NETWORK)
_ADDRESS = VECTORS["invite"]["fields"]["addresses"][0]
_MINE, _THEIRS = (create_new_key_pair(bytes([number]) * 32) for number in (1, 2))
_PEER = ID.from_pubkey(_THEIRS.public_key)


class _Bytes:
    """A stream, or a secured connection, on which all has arrived that ever will."""

    is_initiator = False
    peer_id = _PEER

    def __init__(self, data):
        self._rest = memoryview(data)

    async def readable(self):
        if not self._rest:
            # What was started for the earlier bytes runs meanwhile.
            await trio.sleep(0.001)
            raise EOFError

    async def read_some(self, size):
        await self.readable()
        part, self._rest = bytes(self._rest[:size]), self._rest[size:]
        return part

    async def read(self, size):
        data = b""
        while len(data) < size:
            data += await self.read_some(size - len(data))
        return data

    async def write(self, data):
        pass


@functools.cache
def _supply():
    batch, held = Batch(Empty()), {record.id: record.raw for record in _RECORDS}
    for record in _RECORDS:
        log.append(batch, record, own=False)
    scan = batch.scan
    batch.scan = lambda space, prefix, start="": (row for row in scan(space, prefix) if row[0] >= start)
    local = SimpleNamespace(read=lambda: contextlib.nullcontext(batch))
    return SyncServer(local, SimpleNamespace(get_local_bytes=held.get), _NETWORK, lambda _: wire.Addresses())


def _messages():
    ids, raw = [record.id for record in _RECORDS[:3]], [record.raw for record in _RECORDS[2:4]]
    hosts = ["ip6/::ffff:10.0.0.1", "ip6/2001:db8::1", "dns/a.example.org", "dns4/localhost"]
    known = [_ADDRESS.replace("ip4/127.0.0.1", host) for host in hosts]
    messages = [
        wire.ListLog(network=_NETWORK, after=wire.Cursor()),
        wire.Fetch(network=_NETWORK, ids=ids),
        wire.Meet(network=_NETWORK),
        wire.Gossip(records=raw),
        wire.LogPage(ids=ids, end=wire.Cursor(position=3), length=11),
        wire.Bodies(records=[*raw, None]),
        wire.Addresses(port=7341, own=[_ADDRESS], known=known),
        wire.ErrorReply(reason="no"),
        wire.FetchChunks(network=_NETWORK, hashes=["0" * 64]),
        wire.Confirm(network=_NETWORK, ids=[record.id for record in _RECORDS]),
        wire.Holdings(holdings=[wire.Holding(record=True, cause="disk")]),
        wire.Claim(network=_NETWORK, did=_RECORDS[0].signer, secret="0" * 32),
        wire.Seating(awaited=1, motion=ids[0]),
        wire.Gossip(records=raw[:1], stamp=7),
        wire.LogPage(ids=ids, end=wire.Cursor(), length=3, protocol=2, heard={str(_PEER): 5}),
    ]
    return [wire.write_message(message) for message in messages]


def _rpcs(gossip):
    sent = []
    speaker = Pubsub(_THEIRS, _TOPIC, None, Traffic(), None)
    speaker.router.forward = lambda message, _: sent.append(message)
    speaker._seqnos = iter([1])
    speaker.publish(gossip)
    ids = [sent[0].from_id + sent[0].seqno]
    control = rpc_pb2.ControlMessage(
        ihave=[rpc_pb2.ControlIHave(topicID=_TOPIC, messageIDs=[b"other", *ids])],
        iwant=[rpc_pb2.ControlIWant(messageIDs=ids)],
        graft=[rpc_pb2.ControlGraft(topicID=_TOPIC)],
        prune=[rpc_pb2.ControlPrune(topicID=_TOPIC, backoff=60)],
    )
    hello = rpc_pb2.RPC(subscriptions=[rpc_pb2.RPC.SubOpts(subscribe=True, topicid=_TOPIC)])
    return [frame_of(rpc) for rpc in (hello, rpc_pb2.RPC(publish=sent), rpc_pb2.RPC(control=control))]


def _proposing(protocol):
    return b"".join(encode_varint_prefixed(f"{name}\n".encode()) for name in ("/multistream/1.0.0", protocol))


def _yamux(kind, flags, stream, data=b""):
    return struct.pack("!BBHII", 0, kind, flags, stream, len(data)) + data


def seeds():
    messages = _messages()
    asked = [len(message).to_bytes(4) + message for message in messages[:3]]
    parts = [struct.pack(">BII", 1, 0, 100) + messages[1], struct.pack(">BII", 1, 100, 2**20)]
    rpcs = _rpcs(messages[3])
    connection = [
        _yamux(1, 1, 1),
        _yamux(0, 0, 1, _proposing(wire.SYNC_PROTOCOL) + asked[0]),
        _yamux(0, 1, 3, _proposing(PROTOCOL) + rpcs[0]),
        *(
            _yamux(kind, flags, stream)
            for kind, flags, stream in [(2, 1, 0), (1, 4, 1), (1, 8, 3), (3, 0, 0)]
        ),
    ]
    streams = [
        *(("sync", one) for one in asked),
        ("parts", b"".join(len(one).to_bytes(4) + one for one in parts)),
        *(("gossip", one) for one in [*rpcs, b"".join(rpcs)]),
        *(("choice", _proposing(one)) for one in (PROTOCOL, "ls", "/other")),
        ("yamux", b"".join(connection)),
    ]
    return messages + [encode(list(one)) for one in streams]


def dictionary():
    return words("protocol/wire.py", "node/p2p/discovery/scopes.py")


@functools.cache
def _donors():
    return [place for seed in _messages() for place in trees.places(trees.tree_of(seed))]


def mutate(data, rng, mutate_bytes):
    match trees.tree_of(data):
        case [str() as layer, bytes() as sent]:
            return encode([layer, mutate_bytes(sent)])
    return trees.mutated(data, rng, mutate_bytes, _donors())


pump = trees.pumped


def target(data):
    match trees.tree_of(data):
        case ["sync" | "parts" | "gossip" | "choice" | "yamux" as layer, bytes() as sent]:
            trio.run(_listen, layer, _Bytes(sent), clock=MockClock(autojump_threshold=0))
        case _:
            _read(data)
            # It never waits.
            with contextlib.suppress(StopIteration):
                _answer(str(_PEER), data).send(None)


def _read(data):
    try:
        message = wire.read_message(data)
    except Invalid:
        return False
    assert wire.read_message(wire.write_message(message)) == message
    if isinstance(message, wire.Addresses):
        for address in message.own + message.known:
            scope_of(address)
    if getattr(message, "stamp", None) is not None:
        assert work_of(_NETWORK, message.stamp) >= 1
    with contextlib.suppress(Invalid):
        for raw in filter(None, getattr(message, "records", [])):
            parse(raw)
    return True


async def _answer(peer, request):
    wire.read_message(reply := await _supply().answer(peer, request))
    return reply


async def _check(_, data):
    return _read(data)


async def _listen(layer, stream):
    connection = Connection(stream, None, PeerBudgets(PeerLimits()).unauthenticated, lambda *_: None)
    async with trio.open_nursery() as nursery:
        pubsub = Pubsub(_MINE, _TOPIC, _check, Traffic(), nursery)
        pubsub.router.open_outbox(_PEER)
        sync = functools.partial(requests.answer, _answer)
        with contextlib.suppress(frames.ProtocolViolation, EOFError):
            if layer == "sync":
                await sync(connection, stream)
            elif layer == "parts":
                connection.circuit = Circuit(stream, 120, 2**17)
                await PartsServer(_answer).answer(connection, stream)
            elif layer == "gossip":
                await pubsub.read_from(connection, stream)
            elif layer == "yamux":
                await connection.run(
                    {wire.SYNC_PROTOCOL: StreamHandler(sync), PROTOCOL: StreamHandler(pubsub.read_from)},
                    [],
                    Traffic(),
                )
            else:
                with contextlib.suppress(MultiselectError, ConnectionError):
                    await frames.agree(stream, [PROTOCOL])
