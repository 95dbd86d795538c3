"""clawnode, Kubo and nostr-relay behind one face, for one client to drive. Each listens on loopback alone."""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import time

import aiohttp
import coincurve
import lmdb
import psutil

from cli.demo.process import wait_until
from node.access import tokens
from tests.bench.join import seconds_to_hold
from tests.bench.scale_homes import drained
from tests.support.daemons import Daemons
from tests.support.programs import free_port, is_healthy, running

_POLL_S = 0.01


async def until(condition):
    async with asyncio.timeout(300):
        while not await condition():
            await asyncio.sleep(_POLL_S)


class Contender:
    """`prepared` makes a request of a paper before the clock starts."""

    program = None
    url = pid = None
    headers = None

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack

    def for_another_process(self):
        """A copy that can publish, and can be pickled."""
        copy = type(self)(self.folder, None)
        copy.url, copy.headers = self.url, self.headers
        return copy

    def session(self):
        return aiohttp.ClientSession(self.url, headers=self.headers, raise_for_status=True)

    @contextlib.asynccontextmanager
    async def publisher(self, http):
        yield lambda request: self.publish(http, request)

    async def durable(self, ids):
        """It is, once it has answered."""

    async def drained(self, http):
        return {}

    async def copy_s(self, ids):
        return None

    def stop_second(self):
        """Only clawnode's would go on copying."""

    def cpu_s(self):
        return sum(psutil.Process(self.pid).cpu_times()[:2])


class Clawnode(Contender):
    """A mirror that has no peer, with git and search on. An agent publishes, so both sign."""

    name = "clawnode"

    def start(self):
        _, self.node, self.second = self.stack.enter_context(Daemons(self.folder)).testnet(1, 2)
        self.node.up()
        _, token = tokens.issue(self.node.home, self.node.key, "bench", "trusted")
        self.url, self.pid = self.node.client.url, self.node.process.pid
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        wait_until(lambda: self.node.status()["listen"], "libp2p to start")

    def stop_second(self):
        self.second.stop()

    def prepared(self, paper):
        return json.dumps(paper).encode()

    async def publish(self, http, request):
        async with http.post("/v1/papers", data=request) as reply:
            assert reply.status == 201
            return (await reply.json())["id"]

    def read(self, http, one):
        return http.get(f"/v1/papers/{one}")

    async def drained(self, http):
        began, times = time.perf_counter(), {}

        async def is_done():
            status = await _json(http.get("/v1/status"))
            for name, part in (("git", status["tiers"]["git"]), ("search", status["search"])):
                if not part["behind"]:
                    times.setdefault(name, time.perf_counter() - began)
            await asyncio.sleep(0.05)
            return len(times) == 2

        await until(is_done)
        return times

    async def copy_s(self, ids):
        wanted = self.node.status()["records"]
        # The two cannot connect until the second has finished starting, as Kubo's second has.
        (first := psutil.Process(self.pid)).suspend()
        try:
            drained(self.second.up())
        finally:
            first.resume()
        return seconds_to_hold(self.second, wanted)


class Kubo(Contender):
    name, program = "Kubo", "ipfs"

    def start(self):
        self.url, self.pid = self._daemon("first")

    def _daemon(self, name):
        port, environment = free_port(), {"IPFS_PATH": str(self.folder / name), "IPFS_TELEMETRY": "off"}
        command = [self.program, "init", "--profile", "test", "--empty-repo"]
        subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
        file = self.folder / name / "config"
        config = json.loads(file.read_text())
        config["Addresses"] |= {"API": f"/ip4/127.0.0.1/tcp/{port}", "Gateway": []}
        config |= {
            "Routing": {"Type": "none"},
            "Provide": {"Enabled": False},
            "HTTPRetrieval": {"Enabled": False},
            "AutoNAT": {"ServiceMode": "disabled"},
        }
        assert not config["Bootstrap"] and not config["AutoConf"]["Enabled"]
        config["Datastore"]["Spec"]["mounts"][0]["sync"] = True
        file.write_text(json.dumps(config))
        log = self.folder / f"{name}.log"
        process = self.stack.enter_context(running([self.program, "daemon"], log, **environment))
        wait_until(lambda: "Daemon is ready" in log.read_text(), "Kubo to start")
        return f"http://127.0.0.1:{port}", process.pid

    def prepared(self, paper):
        head = b'--part\r\nContent-Disposition: form-data; name="file"; filename="paper"\r\n\r\n'
        return head + paper["content"].encode() + b"\r\n--part--\r\n"

    def _post(self, http, path, form):
        return _json(
            http.post(path, data=form, headers={"Content-Type": "multipart/form-data; boundary=part"})
        )

    async def publish(self, http, request):
        return (await self._post(http, "/api/v0/add?pin=true", request))["Hash"]

    def read(self, http, one):
        return http.post(f"/api/v0/cat?arg={one}")

    async def copy_s(self, ids):
        second, _ = self._daemon("second")
        async with self.session() as http:
            links = self.prepared({"content": json.dumps([{"/": one} for one in ids])})
            root = (await self._post(http, "/api/v0/dag/put", links))["Cid"]["/"]
            address = (await _json(http.post("/api/v0/id")))["Addresses"][0]
        async with aiohttp.ClientSession(second, raise_for_status=True) as http:
            await _json(http.post(f"/api/v0/swarm/connect?arg={address}"))
            began = time.perf_counter()
            assert (await _json(http.post(f"/api/v0/pin/add?arg={root}")))["Pins"] == [root]
            return time.perf_counter() - began


class NostrRelay(Contender):
    """Its client signs, before the clock starts. It has no replication of its own."""

    name, program = "nostr-relay", "nostr-relay"

    def start(self):
        port, self._key = free_port(), coincurve.PrivateKey()
        storage = {"class": "nostr_relay.storage.kv.LMDBStorage", "path": str(self.folder / "events")}
        storage |= {"map_size": 2**33, "sync": True, "metasync": True}
        storage["validators"] = [f"nostr_relay.validators.{one}" for one in ("is_not_too_large", "is_signed")]
        config = {
            "storage": storage,
            "max_event_size": 65536,
            "verification": {"nip05_verification": "disabled"},
            "authentication": {"enabled": False},
            "gunicorn": {"bind": f"127.0.0.1:{port}", "loglevel": "warning"},
        }
        (file := self.folder / "config.yaml").write_text(json.dumps(config))
        command = [self.program, "--config", file, "serve", "--use-uvicorn"]
        self.pid = self.stack.enter_context(running(command, self.folder / "relay.log")).pid
        self.url = f"http://127.0.0.1:{port}"
        wait_until(lambda: is_healthy(self.url), "nostr-relay to start")

    def prepared(self, paper):
        event = {
            "pubkey": self._key.public_key_xonly.format().hex(),
            "created_at": int(time.time()),
            "kind": 1,
        }
        event |= {"tags": [], "content": paper["content"]}
        signed = json.dumps([0, *event.values()], ensure_ascii=False, separators=(",", ":"))
        digest = hashlib.sha256(signed.encode()).digest()
        return json.dumps(
            ["EVENT", event | {"id": digest.hex(), "sig": self._key.sign_schnorr(digest).hex()}]
        )

    @contextlib.asynccontextmanager
    async def publisher(self, http):
        async with http.ws_connect("/") as socket:

            async def publish(request):
                await socket.send_str(request)
                _, one, is_taken, reason = await socket.receive_json()
                assert is_taken, reason
                return one

            yield publish

    async def durable(self, ids):
        """It answers before it commits."""
        keys = [b"\0" + bytes.fromhex(one) for one in ids]
        with lmdb.open(str(self.folder / "events"), map_size=2**33, readonly=True) as store:

            async def holds_all():
                with store.begin(buffers=True) as reading:
                    while keys and reading.get(keys[-1]) is not None:
                        keys.pop()
                return not keys

            await until(holds_all)

    def read(self, http, one):
        return http.get(f"/e/{one}")


async def _json(request):
    async with request as reply:
        return json.loads(await reply.read())


def present():
    """Says which are left out."""
    kinds = (Clawnode, Kubo, NostrRelay)
    absent = [kind for kind in kinds if kind.program and not shutil.which(kind.program)]
    for kind in absent:
        print(f"{kind.name} is left out: `{kind.program}` is not on the PATH")
    return [kind for kind in kinds if kind not in absent]
