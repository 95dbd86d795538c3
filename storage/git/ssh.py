"""What an SSH remote needs: the host keys to trust, and the key to log in with."""

from __future__ import annotations

import base64
import contextlib
import fnmatch
import hmac
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from storage.git.libgit2 import pygit2

USUAL_KNOWN_HOSTS = "~/.ssh/known_hosts"
_USUAL_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
_USUAL_PORT = 22

_URL = re.compile(r"(?:ssh|ssh\+git|git\+ssh)://(?:[^/]*@)?(\[[^]]+\]|[^:/]+)(?::(\d*))?/", re.IGNORECASE)
# As in git@host:path. libgit2 takes a port there too, as in [git@host:22]:path.
_SCP = re.compile(r"(?:[^/@\[]*@)?\[(?:[^/@]*@)?([^]:/]+):(\d+)\]:|(?:[^/@]*@)?(\[[^]]+\]|[^:/]+):(?!//)")
# libssh2 gives up a whole file at a line that it cannot read, so it is given no other kind.
_KEY = re.compile(r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) [A-Za-z0-9+/]{40,}=*")


@dataclass(frozen=True)
class SshHost:
    name: str
    port: int
    known_hosts: Path

    def __str__(self) -> str:
        """As known_hosts spells it."""
        return self.name if self.port == _USUAL_PORT else f"[{self.name}]:{self.port}"

    @contextlib.contextmanager
    def trusted(self) -> Iterator[None]:
        """Has libgit2 accept this host's known keys. It reads them only from .ssh/known_hosts in a home."""
        before = pygit2.settings.homedir
        with tempfile.TemporaryDirectory() as home:
            (folder := Path(home, ".ssh")).mkdir()
            (folder / "known_hosts").write_text("".join(f"{self} {key}\n" for key in self._keys()))
            pygit2.settings.homedir = home
            try:
                yield
            finally:
                pygit2.settings.homedir = before or ""

    def why_distrusted(self) -> str:
        file = shlex.quote(str(self.known_hosts))
        add = f"`{shlex.join(['ssh-keyscan', '-p', str(self.port), self.name])} >> {file}`"
        if self._keys():
            return (
                f"the SSH host key of {self} is not the one in {self.known_hosts}, so another machine may be "
                f"posing as it. If its owner confirms a new key, run `ssh-keygen -f {file} -R "
                f"{shlex.quote(str(self))}` and then {add}"
            )
        return (
            f"the SSH host key of {self} is unknown: {self.known_hosts} does not list it. Run {add}, and "
            f"compare `ssh-keygen -lf {file}` with the fingerprints that the host publishes. "
            "storage.git.known_hosts names another file"
        )

    def _keys(self) -> list[str]:
        try:
            text = self.known_hosts.read_text(encoding="utf-8-sig", errors="replace")
        except FileNotFoundError:
            return []
        lines = [line.split() for line in text.splitlines() if not line.lstrip().startswith("#")]
        revoked = {" ".join(words[2:4]) for words in lines if words[:1] == ["@revoked"]}
        keys = [" ".join(words[1:3]) for words in lines if words and self._is_among(words[0])]
        return [key for key in keys if _KEY.fullmatch(key) and key not in revoked]

    def _is_among(self, patterns: str) -> bool:
        name = str(self).lower()
        if hashed := re.fullmatch(r"\|1\|([A-Za-z0-9+/]{27}=)\|(.+)", patterns):
            digest = hmac.digest(base64.b64decode(hashed[1]), name.encode(), "sha1")
            return base64.b64encode(digest).decode() == hashed[2]
        matching = [
            pattern
            for pattern in patterns.lower().split(",")
            if fnmatch.fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]"))
        ]
        return bool(matching) and not any(one.startswith("!") for one in matching)


def host_in(url: str, known_hosts: str) -> SshHost | None:
    """None unless the URL is for SSH."""
    if found := _URL.match(url):
        name, port = found[1], found[2]
    elif found := _SCP.match(url):
        name, port = found[1] or found[3], found[2]
    else:
        return None
    return SshHost(name.strip("[]"), int(port or _USUAL_PORT), Path(os.path.expanduser(known_hosts)))


def logins(username: str, key_file: str | None) -> Iterator[pygit2.Keypair]:
    """The key file that is set. Otherwise the agent's keys and the usual files, as ssh tries them."""
    if key_file is not None:
        # libssh2 would not say why it cannot read the file.
        Path(path := os.path.expanduser(key_file)).open("rb").close()
        yield pygit2.Keypair(username, None, path, None)
        return
    if os.path.exists(os.environ.get("SSH_AUTH_SOCK", "")):
        yield pygit2.KeypairFromAgent(username)
    for path in filter(os.path.isfile, map(os.path.expanduser, _USUAL_KEYS)):
        yield pygit2.Keypair(username, None, path, None)
