"""A real Dask cluster with TLS, on loopback, started with the commands in docs/cluster.md."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from cli.demo.process import wait_until
from tests.support.programs import ROOT, free_port, program

# Not 127.0.0.1, so that what other machines could reach can be told from what they could not.
HOST = "127.0.0.2"


def _from_the_guide(beginning, address=""):
    [line] = [one for one in (ROOT / "docs/cluster.md").read_text().splitlines() if one.startswith(beginning)]
    return shlex.split(line.replace("tls://10.0.0.2:8786", address))[1:]


def certify(folder):
    command = [program("openssl"), *_from_the_guide("openssl ")]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


class DaskProcess:
    def __init__(self, folder, name, arguments, environment):
        (temporary := folder / name).mkdir(exist_ok=True)
        self._temporary = temporary
        with (folder / f"{name}.log").open("ab") as log:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("dask"), *arguments],
                cwd=folder,
                stdout=log,
                stderr=log,
                env=os.environ | {"TMPDIR": str(temporary)} | environment,
                start_new_session=True,
            )

    def runs_code_that_wrote(self, name):
        return any(name in files for _, _, files in os.walk(self._temporary))

    def processes(self):
        return [first := psutil.Process(self.process.pid), *first.children(recursive=True)]

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()


class DaskCluster:
    def __init__(self, folder):
        self.folder, self.port, self.started = folder, free_port(), []
        self.address = f"tls://{HOST}:{self.port}"
        certify(folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for one in self.started:
            one.kill()

    @property
    def settings(self):
        """For a validator's environment."""
        files = {"CA_FILE": "cluster.crt", "CERT": "cluster.crt", "KEY": "cluster.key"}
        return {"CLAWNODE_SANDBOX__CLUSTER": self.address} | {
            f"CLAWNODE_SANDBOX__TLS_{name}": str(self.folder / file) for name, file in files.items()
        }

    def start_scheduler(self):
        def listens():
            with contextlib.suppress(OSError), socket.create_connection((HOST, self.port)):
                return True
            return False

        scheduler = self._start("scheduler", [], {})
        wait_until(listens, "the scheduler", 120)
        return scheduler

    def start_worker(self, *flags, **environment):
        return self._start("worker", ["--host", HOST, *flags], environment)

    def _start(self, role, flags, environment):
        arguments = [*_from_the_guide(f"dask {role} ", self.address), *flags]
        self.started.append(DaskProcess(self.folder, f"{role}{len(self.started)}", arguments, environment))
        return self.started[-1]


def await_workers(node, workers, unfit=0):
    def reached():
        found = node.status()["cluster"]
        return (found["workers"], found["unfit"]) == (workers, unfit) and found

    return wait_until(reached, f"{workers} worker(s) that are ready, and {unfit} unfit", 180)
