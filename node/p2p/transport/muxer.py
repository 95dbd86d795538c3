"""py-libp2p's Yamux, with bounds. It reaches into that class's internals.

As shipped it buffers whatever a peer sends past its window, grows a window to 16 MiB, answers every read with
a frame, fails a write once the peer has not read for 5 s, and garbles the connection if a write is cancelled.
"""

import struct
from types import SimpleNamespace
from typing import Any, Self, cast

import trio
from libp2p.stream_muxer.yamux import yamux
from trio.lowlevel import ParkingLot

from node.p2p.transport.budget import PeerBudget

# How long a stream may make no progress in the middle of a frame or a write.
STALL_TIMEOUT_S = 20.0
MAX_WINDOW_BYTES = 1024 * 1024

_HEADER = struct.Struct(yamux.YAMUX_HEADER_FORMAT)
# With its header, this fills one Noise message.
_MAX_DATA_BYTES = 65519 - _HEADER.size
_MAX_UNSENT_DATA_BYTES = 128 * 1024
# Frames without data never wait, or two nodes could each stop reading until the other did.
_MAX_UNSENT_FRAMES = 16 * 1024
_PING_S = 30.0
_SILENCE_TIMEOUT_S = 3 * _PING_S


class Stream:
    """For one reader and one writer. Leaving a `with` block ends it, by a reset if there was an error."""

    def __init__(self, muxer: "Muxer", state: yamux.YamuxStream) -> None:
        self._muxer = muxer
        self._state = state
        self._buffer = muxer.stream_buffers.get(state.stream_id, bytearray())
        self._is_over = False
        self.changed = ParkingLot()
        self.window_bytes = yamux.DEFAULT_WINDOW_SIZE
        muxer.in_use[state.stream_id] = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._end(yamux.FLAG_RST if error else yamux.FLAG_FIN)

    @property
    def has_ended(self) -> bool:
        """Whether nothing more will arrive."""
        return self._is_over or self._state.recv_closed or self._state.closed

    async def readable(self) -> None:
        while not self._buffer:
            if self.has_ended:
                raise EOFError("the stream ended")
            await self.changed.park()

    async def read_some(self, max_bytes: int) -> bytes:
        await self.readable()
        data = bytes(memoryview(self._buffer)[:max_bytes])
        del self._buffer[:max_bytes]
        freed = self.window_bytes - self._state.recv_window - len(self._buffer)
        if 2 * freed >= self.window_bytes:
            self._state.recv_window += freed
            self._muxer.send(yamux.TYPE_WINDOW_UPDATE, 0, self._state.stream_id, freed)
        return data

    async def read(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(await self.read_some(size))
            size -= len(parts[-1])
        return b"".join(parts)

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if self._obstacle() is not None:
                with trio.fail_after(STALL_TIMEOUT_S):
                    while (lot := self._obstacle()) is not None:
                        await lot.park()
            size = min(len(rest), self._state.send_window, _MAX_DATA_BYTES)
            self._state.send_window -= size
            self._muxer.send(yamux.TYPE_DATA, 0, self._state.stream_id, size, rest[:size])
            rest = rest[size:]

    def reset(self) -> None:
        self._end(yamux.FLAG_RST)

    def _obstacle(self) -> ParkingLot | None:
        if self._is_over or self._state.closed:
            raise EOFError("the stream ended")
        if not self._state.send_window:
            return self.changed
        return self._muxer.can_send if self._muxer.unsent_bytes >= _MAX_UNSENT_DATA_BYTES else None

    def _end(self, flag: int) -> None:
        if self._is_over:
            return
        self._is_over = True
        self._buffer.clear()
        if not self._state.reset_received:
            self._muxer.send(yamux.TYPE_WINDOW_UPDATE, flag, self._state.stream_id, 0)
        self._muxer.forget(self._state)
        self.changed.unpark_all()


class Muxer(yamux.Yamux):
    def __init__(self, session: Any, budget: PeerBudget) -> None:
        headers = SimpleNamespace(read=self._read_frame)
        super().__init__(cast(Any, headers), session.peer_id, session.is_initiator)
        self._session = session
        self._budget = budget
        self._scope = trio.CancelScope()
        self._unsent: list[bytes] = []
        self._has_unsent = ParkingLot()
        self._last_stream_id = 0
        self._body = b""
        self._has_heard = True
        self.unsent_bytes = 0
        self.can_send = ParkingLot()
        self.in_use: dict[int, Stream] = {}

    async def run(self) -> None:
        """Returns when the connection has ended."""
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._keep_sending)
                    nursery.start_soon(self._keep_alive)
                    await self.handle_incoming()
                    self._scope.cancel()
        finally:
            self.event_shutting_down.set()
            for stream in list(self.in_use.values()):
                stream.reset()
            self.can_send.unpark_all()

    async def open(self) -> Stream:
        with trio.CancelScope(shield=True):
            stream = Stream(self, await self.open_stream())
        if self.event_shutting_down.is_set():
            stream.reset()
        return stream

    async def accept(self) -> Stream:
        return Stream(self, cast(yamux.YamuxStream, await self.accept_stream()))

    def send(
        self, kind: int, flags: int, stream_id: int, length: int, data: bytes | memoryview = b""
    ) -> None:
        self._queue(_HEADER.pack(0, kind, flags, stream_id, length) + data)

    def forget(self, state: yamux.YamuxStream) -> None:
        self.in_use.pop(state.stream_id, None)
        self.stream_buffers.get(state.stream_id, bytearray()).clear()
        self._finalize_stream_locked(state, fully_closed=True)

    def _queue(self, frame: bytes) -> None:
        if len(self._unsent) >= _MAX_UNSENT_FRAMES:
            self._scope.cancel()
            return
        self._unsent.append(frame)
        self.unsent_bytes += len(frame)
        self._has_unsent.unpark_all()

    async def _keep_sending(self) -> None:
        while True:
            while not self._unsent:
                await self._has_unsent.park()
            data, self._unsent, self.unsent_bytes = b"".join(self._unsent), [], 0
            self.can_send.unpark_all()
            await self._session.write(data)

    async def _keep_alive(self) -> None:
        heard = trio.current_time()
        while trio.current_time() - heard < _SILENCE_TIMEOUT_S:
            await trio.sleep(_PING_S)
            if self._has_heard:
                heard, self._has_heard = trio.current_time(), False
            self.send(yamux.TYPE_PING, yamux.FLAG_SYN, 0, 0)
        self._scope.cancel()

    async def _read_frame(self, _: int) -> bytes:
        """Gives the stock loop its next header, once the whole frame has passed. An error ends that loop.

        Plain data for an open stream never gets there, as that loop spends more on a frame than Noise does.
        """
        while True:
            if stream := self.in_use.get(self._last_stream_id):
                stream.changed.unpark_all()
            kind, flags, stream_id, length = await self._next_frame()
            self._last_stream_id, self._has_heard = stream_id, True
            if kind != yamux.TYPE_DATA or flags or stream_id not in self.streams:
                return _HEADER.pack(0, kind, flags, stream_id, length)
            self.stream_buffers[stream_id] += await self._read_data_body(length)
            self.streams[stream_id].recv_window -= length

    async def _next_frame(self) -> tuple[int, int, int, int]:
        """Its kind, flags, stream id and length. Its data is kept for `_read_data_body`."""
        await self._budget.cpu_s.wait()
        version, kind, flags, stream_id, length = _HEADER.unpack(await self._session.read(_HEADER.size))
        if version or kind > yamux.TYPE_GO_AWAY:
            raise ValueError("not a Yamux frame")
        is_new = kind <= yamux.TYPE_WINDOW_UPDATE and flags & yamux.FLAG_SYN
        if is_new and (stream_id % 2 == self.is_initiator or stream_id in self.in_use):
            raise ValueError("a stream id that is not the peer's to take")
        if kind == yamux.TYPE_DATA:
            unknown = yamux.DEFAULT_WINDOW_SIZE if is_new else MAX_WINDOW_BYTES
            if length > (self.streams[stream_id].recv_window if stream_id in self.streams else unknown):
                raise ValueError("data past the window")
            self._body = await self._session.read(length)
        if kind != yamux.TYPE_DATA or length < _MAX_DATA_BYTES:
            # One read of the socket can bring thousands of small frames, but only a few full ones.
            await trio.lowlevel.checkpoint()
        if kind != yamux.TYPE_PING:
            # Beside an ACK, the stock loop overlooks FIN and RST.
            flags &= ~yamux.FLAG_ACK
        return kind, flags, stream_id, length

    async def _read_data_body(self, length: int) -> bytes:
        body, self._body = self._body, b""
        return body

    async def _write_frame(self, data: bytes) -> None:
        self._queue(data)

    async def _cleanup_on_error(self) -> None:
        """`run` does it."""
