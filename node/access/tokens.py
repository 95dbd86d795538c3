"""Bearer tokens, and the key with which each holder's work is signed."""

import contextlib
import fcntl
import functools
import hashlib
import hmac
import os
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from node.base.errors import BadInput, Forbidden
from node.base.home import Home, write_file
from node.base.home_files import new_token
from protocol.identity import Key

Trust = Literal["trusted", "self-registered", "revoked"]

_WAITING = "waiting"
# A folder that changed this lately may change again and keep its time.
_CLOCK_TICK_NS = 2 * 10**9


@dataclass(frozen=True)
class Author:
    key: Key
    # None is the operator, who signs with the node's own key.
    name: str | None
    # Whether it is excused from the tribunal.
    trusted: bool = True


@dataclass(frozen=True)
class TokenFile:
    """The file that records one token. Its name is the token's hash, and the token itself is not kept."""

    file: Path
    name: str
    trust: Trust
    # A recovery could not tell whether it was revoked, so it does not work until the operator confirms it.
    is_waiting: bool = False

    @classmethod
    def read(cls, file: Path) -> "TokenFile":
        return cls.parse(file, file.read_text(encoding="utf-8", errors="replace"))

    @classmethod
    def parse(cls, file: Path, text: str) -> "TokenFile":
        # A name cannot contain a newline, so it cannot forge the second line, which holds the trust.
        name, _, mark = text.partition("\n")
        is_waiting = _WAITING in (words := mark.split())
        match [word for word in words if word != _WAITING]:
            case []:
                return cls(file, name, "trusted", is_waiting)
            case ["self-registered"]:
                return cls(file, name, "self-registered", is_waiting)
        return cls(file, name, "revoked")

    def write(self) -> None:
        words = [self.trust] * (self.trust != "trusted") + [_WAITING] * self.is_waiting
        self.file.parent.mkdir(mode=0o700, exist_ok=True)
        write_file(self.file, f"{self.name}\n{' '.join(words)}" if words else self.name)

    def set_waiting(self, is_waiting: bool) -> None:
        if self.trust != "revoked":
            replace(self, is_waiting=is_waiting).write()


def fingerprint_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not 1 <= len(name) <= 64 or not name.isprintable():
        raise BadInput("an agent's name has 1 to 64 printable characters")
    return name


def issued(home: Home) -> list[TokenFile]:
    found = []
    for file in home.agents.glob("[0-9a-f]" * 64):
        with contextlib.suppress(FileNotFoundError):
            found.append(TokenFile.read(file))
    return found


def waiting(home: Home) -> list[TokenFile]:
    return [one for one in issued(home) if one.is_waiting]


def issue(home: Home, node_key: Key, name: str, trust: Trust) -> tuple[Author, str]:
    name, token = checked_name(name), new_token()
    TokenFile(home.agents / fingerprint_of(token), name, trust).write()
    return Author(node_key.for_agent(name), name, trust == "trusted"), token


def change_trust(home: Home, name: str, before: tuple[Trust, ...], after: Trust) -> int:
    """Returns how many tokens it changed. A revoked token's file stays, so that the name stays taken."""
    name = checked_name(name)
    with _locked(home):
        tokens = [one for one in issued(home) if one.name == name and one.trust in before]
        for one in tokens:
            replace(one, trust=after, is_waiting=one.is_waiting and after != "revoked").write()
    return len(tokens)


def reissue(home: Home, token: str) -> str:
    """Revokes a token, and returns another with its name and trust. A crash leaves the old one working."""
    with _locked(home), contextlib.suppress(FileNotFoundError):
        old = TokenFile.read(home.agents / fingerprint_of(token))
        if old.trust != "revoked" and not old.is_waiting:
            replace(old, file=home.agents / fingerprint_of(fresh := new_token())).write()
            replace(old, trust="revoked").write()
            return fresh
    raise Forbidden("that token has just been replaced or revoked")


@contextlib.contextmanager
def _locked(home: Home) -> Iterator[None]:
    """A command revokes from another process, and must not miss a token that is replaced meanwhile."""
    with contextlib.ExitStack() as stack:
        # With no folder there is no token.
        with contextlib.suppress(FileNotFoundError):
            stack.callback(os.close, folder := os.open(home.agents, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield


class Tokens:
    def __init__(self, home: Home, node_key: Key) -> None:
        self._home = home
        self._folder = str(home.agents)
        # When the folder last changed, and how many tokens waited then.
        self._waiting: tuple[int | None, int] = (None, 0)
        self._node_key = node_key
        self._operator = Author(node_key, None)
        self._operator_fingerprint = fingerprint_of(home.operator_token.read_text(encoding="utf-8").strip())
        self._read = functools.lru_cache(maxsize=1024)(self._holder_in)

    def holder_of(self, token: str) -> Author | None:
        if not token:
            return None
        fingerprint = fingerprint_of(token)
        if hmac.compare_digest(fingerprint, self._operator_fingerprint):
            return self._operator
        try:
            found = os.stat(file := f"{self._folder}/{fingerprint}")
            return self._read(file, (found.st_ino, found.st_mtime_ns, found.st_size))
        except FileNotFoundError:
            return None

    def is_waiting(self, token: str) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return TokenFile.read(self._home.agents / fingerprint_of(token)).is_waiting
        return False

    def waiting_count(self) -> int:
        try:
            changed = os.stat(self._folder).st_mtime_ns
        except FileNotFoundError:
            return 0
        if changed != self._waiting[0]:
            is_settled = time.time_ns() - changed > _CLOCK_TICK_NS
            self._waiting = (changed if is_settled else None, len(waiting(self._home)))
        return self._waiting[1]

    def _holder_in(self, file: str, version: object) -> Author | None:
        """`version` is part of the cache's key. It includes the file's size, which differs for each trust."""
        one = TokenFile.read(Path(file))
        if one.trust == "revoked" or one.is_waiting:
            return None
        return Author(self._node_key.for_agent(one.name), one.name, one.trust == "trusted")
