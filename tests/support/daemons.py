"""Real daemons, on loopback, that are stopped when the test ends."""

import asyncio
import http.client
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ValidationError
from typer.testing import CliRunner

from cli.demo.process import NodeProcess, wait_until
from cli.main import app
from cli.output import Failure
from node.base.home import Home
from node.base.home_files import read_key
from node.governance.bootstrap import write_testnet
from protocol.errors import explain
from verify.sandbox.packages import PACKAGES

SETTLED = ("promoted", "canonical", "rejected")
NO_SANDBOX = {"CLAWNODE_SANDBOX__BACKEND": "none"}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Daemon(NodeProcess):
    launcher = None

    @property
    def key(self):
        return read_key(self.home)

    @property
    def token(self):
        return self.home.operator_token.read_text().strip()

    def start(self, *flags):
        is_wrapped = self.command()[0] != sys.executable
        if self.launcher and not is_wrapped and self.launcher.can_start(self.environment):
            arguments = ["--home", str(self.home.path), "run", *flags]
            self.process = self.launcher.start(arguments, self.environment, self.log)
        else:
            super().start(*flags)

    def up(self, *flags):
        self.start(*flags)
        self.wait_until_ready()
        return self

    def http(
        self, method, path, body=None, *, token=None, content_type="application/json", headers=None, url=None
    ):
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        headers = {"Content-Type": content_type} | bearer | (headers or {})
        connection = http.client.HTTPConnection(urlsplit(url or self.client.url).netloc, timeout=120)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path):
        reply = self.http("GET", path)
        assert reply.status == 200, reply.body
        return reply.json

    def post(self, path, body, **options):
        return self.http("POST", path, body, token=self.token, **options)

    def publish(self, content, query=""):
        reply = self.post(f"/v1/papers{query}", {"content": content})
        assert reply.status == 201, reply.body
        return reply.json["id"]

    def amend(self, **policy):
        """Changes the policy of a network in which this is the only validator."""
        motion = self.post("/v1/motions", {"policy": policy}).json["id"]
        self.post(f"/v1/motions/{motion}/answer", {"verdict": "accept"})
        wait_until(lambda: policy.items() <= self.get("/v1/charter")["policy"].items(), "the amendment")

    def status(self):
        return self.get("/v1/status")

    def await_status(self, route, subject, *statuses):
        def reached():
            reply = self.http("GET", f"/v1/{route}/{subject}")
            return reply.json if reply.status == 200 and reply.json["status"] in statuses else None

        return wait_until(reached, f"{subject} to be {statuses} on {self.name}", 120)

    def cli(self, *arguments, **options):
        command = self.command(*map(str, arguments))
        return subprocess.run(
            command, capture_output=True, text=True, env=self.environment, timeout=300, **options
        )

    def in_process(self, *arguments, status=0):
        """Runs a command without an interpreter's start. Gives its text, or with --json its objects."""
        result = CliRunner().invoke(app, ["--home", str(self.home.path), *map(str, arguments)])
        assert isinstance(result.exception, SystemExit | Failure | ValidationError | None), result.exception
        assert result.exit_code == status, (result.output, result.exception)
        if isinstance(result.exception, Failure):
            return str(result.exception)
        if isinstance(result.exception, ValidationError):
            return explain(result.exception)
        return list(map(json.loads, result.stdout.splitlines())) if "--json" in arguments else result.output

    def answer(self, *arguments):
        """A command's exit status, and the one object that it prints."""
        result = self.cli(*arguments, "--json")
        assert result.stdout and "Traceback" not in result.stderr, result.stderr
        return result.returncode, json.loads(result.stdout)

    def everything(self):
        """All that must be the same after a recovery."""
        pages = [f"{kind}?limit=1000" for kind in ("papers", "updates")] + [
            "papers?limit=1000&status=withdrawn"
        ]
        subjects = [
            self.get(f"/v1/{page.partition('?')[0]}/{item['id']}")
            for page in pages
            for item in self.get(f"/v1/{page}")["items"]
        ]
        status = self.status()
        kept = {name: status[name] for name in ("network", "records", "digest")}
        return kept | {
            "height": status["ledger"]["height"],
            "subjects": sorted(subjects, key=lambda one: one["id"]),
        }


class Daemons:
    def __init__(self, folder, launcher=None, kind=Daemon):
        self.folder, self._launcher, self._kind = folder, launcher, kind
        self.all = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self.all:
            daemon.stop()

    def at(self, home, **environment):
        self.all.append(self._kind(home, os.environ | environment))
        self.all[-1].launcher = self._launcher
        return self.all[-1]

    def new(self, name="solo", **environment):
        """A home that does not exist yet."""
        ports = {"CLAWNODE_HTTP__PORT": "0", "CLAWNODE_P2P__PORT": "0"}
        return self.at(Home(self.folder / name), **ports | environment)

    def testnet(self, validators, mirrors=0, **environment):
        homes = asyncio.run(write_testnet(self.folder / "net", validators, mirrors))
        return [self.at(home, **environment) for home in homes]


def scientific_libraries(processes):
    """Those that any of these processes has loaded, as far as their compiled parts show."""
    names = {*PACKAGES.values(), "arro3", "pyarrow", "python_calamine"}
    return sorted({name for one in processes for name in names if f"/{name}/" in mapped_by(one)})


def mapped_by(process):
    return Path(f"/proc/{process.pid}/maps").read_text()


def start_all(nodes):
    for node in nodes:
        node.start()
    for node in nodes:
        node.wait_until_ready()
    return nodes


def start_connected(nodes):
    start_all(nodes)
    wait_until(
        lambda: all(node.status()["peers"] >= len(nodes) - 1 for node in nodes), "the nodes to connect"
    )
    return nodes


def await_rest(nodes):
    """Until the nodes hold the same records, the ledger is idle and the tiers have caught up."""

    def at_rest():
        statuses = [node.status() for node in nodes]
        busy = any(
            s["ledger"]["waiting_for"] or any(t["behind"] for t in s["tiers"].values()) for s in statuses
        )
        return not busy and len({status["digest"] for status in statuses}) == 1 and statuses

    return wait_until(at_rest, "the nodes to come to rest", 120)
