"""Bearer tokens, and the key with which each holder's work is signed."""

import functools
import hashlib
import hmac
import secrets
import unicodedata
from dataclasses import dataclass

from node.home import Home, HomeError, write_file
from protocol.identity import Key


@dataclass(frozen=True)
class Author:
    key: Key
    # None is the operator, who signs with the node's own key.
    name: str | None


def new_token() -> str:
    return "claw_" + secrets.token_urlsafe(32)


def _fingerprint(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def add_agent(home: Home, node_key: Key, name: str) -> tuple[Author, str]:
    """Issues a token. Only its hash is kept, as the name of a file, so a running node knows it at once."""
    name = unicodedata.normalize("NFC", name.strip())
    if not 1 <= len(name) <= 64 or not name.isprintable():
        raise HomeError("an agent's name has 1 to 64 printable characters")
    token = new_token()
    home.agents.mkdir(mode=0o700, exist_ok=True)
    write_file(home.agents / _fingerprint(token), name)
    return Author(node_key.for_agent(name), name), token


class Tokens:
    def __init__(self, home: Home, node_key: Key) -> None:
        self._home = home
        self._operator = Author(node_key, None)
        self._operator_fingerprint = _fingerprint(home.operator_token.read_text(encoding="utf-8").strip())
        self._key_for = functools.lru_cache(maxsize=1024)(node_key.for_agent)

    def holder_of(self, token: str) -> Author | None:
        if not token:
            return None
        fingerprint = _fingerprint(token)
        if hmac.compare_digest(fingerprint, self._operator_fingerprint):
            return self._operator
        try:
            name = (self._home.agents / fingerprint).read_text(encoding="utf-8")
        except FileNotFoundError:
            return None
        return Author(self._key_for(name), name)
