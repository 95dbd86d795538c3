"""OpenSSH's server on loopback, with keys of its own. It uses nothing in the user's ~/.ssh."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cli.demo.process import wait_until
from tests.support.programs import free_port, program, running


def new_key(path, kind="ed25519", passphrase=""):
    subprocess.run([program("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path


def public(key):
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


@dataclass
class SshServer:
    port: int
    host_keys: dict[str, Path]
    user_keys: dict[str, Path]

    @property
    def name(self):
        return f"[127.0.0.1]:{self.port}"

    @property
    def known_line(self):
        return f"{self.name} {public(self.host_keys['ed25519'])}\n"

    def url(self, repository):
        return f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{repository}"


@contextlib.contextmanager
def ssh_server(folder):
    sshd, kinds = program("sshd"), ("ed25519", "ecdsa", "rsa")
    keys = [{kind: new_key(folder / f"{whose}-{kind}", kind) for kind in kinds} for whose in ("host", "user")]
    server = SshServer(free_port(), *keys)
    (folder / "authorized").write_text("".join(f"{public(key)}\n" for key in server.user_keys.values()))
    settings = [f"ListenAddress 127.0.0.1:{server.port}", f"AuthorizedKeysFile {folder}/authorized"]
    settings += [f"HostKey {key}" for key in server.host_keys.values()]
    settings += ["PidFile none", "StrictModes no", "PermitUserRC no", "AuthenticationMethods publickey"]
    (folder / "config").write_text("\n".join([*settings, f"SetEnv HOME={folder}\n"]))
    if os.geteuid() == 0:
        # As root it does not start without this.
        Path("/run/sshd").mkdir(exist_ok=True)

    def listens():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", server.port)):
            return True

    with running([sshd, "-D", "-e", "-f", folder / "config"], folder / "log"):
        wait_until(listens, "sshd to start")
        yield server


@contextlib.contextmanager
def ssh_agent(key):
    """Its socket."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent")
        with running([program("ssh-agent"), "-D", "-a", path], Path(folder, "log")):
            wait_until(path.exists, "ssh-agent to start")
            subprocess.run([program("ssh-add"), "-q", key], env={"SSH_AUTH_SOCK": str(path)}, check=True)
            yield str(path)
