"""Ed25519 keys, and the names that a key goes by."""

import functools
import hashlib
import re

import base58
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from protocol.errors import Invalid

_DID = re.compile(r"did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}")
_DID_PREFIX = "did:key:z"
_ED25519_MULTICODEC = bytes([0xED, 0x01])
_PEER_ID_PREFIX = bytes([0x00, 0x24, 0x08, 0x01, 0x12, 0x20])


class Key:
    def __init__(self, seed: bytes) -> None:
        self.seed = seed
        self._key = SigningKey(seed)
        self.did = _DID_PREFIX + base58.b58encode(_ED25519_MULTICODEC + bytes(self._key.verify_key)).decode()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message).signature

    def for_agent(self, name: str) -> "Key":
        """An agent's key follows from the node's seed, so one backup restores them all."""
        return self._derived(name, b"clawnode/agent/1")

    def for_guest(self, name: str) -> "Key":
        """For an agent that has no secret. No name gives one key both here and in `for_agent`."""
        return self._derived(name, b"clawnode/guest/1")

    def _derived(self, name: str, purpose: bytes) -> "Key":
        return Key(hashlib.blake2b(name.encode(), key=self.seed, person=purpose, digest_size=32).digest())


@functools.lru_cache(maxsize=4096)
def public_key(did: str) -> bytes:
    decoded = base58.b58decode(did.removeprefix(_DID_PREFIX)) if _DID.fullmatch(did) else b""
    if not decoded.startswith(_ED25519_MULTICODEC):
        raise Invalid("not an Ed25519 did:key")
    return decoded[len(_ED25519_MULTICODEC) :]


@functools.lru_cache(maxsize=4096)
def peer_id(did: str) -> str:
    return base58.b58encode(_PEER_ID_PREFIX + public_key(did)).decode()


def is_signed(did: str, message: bytes, signature: bytes) -> bool:
    try:
        VerifyKey(public_key(did)).verify(message, signature)
    except (BadSignatureError, ValueError):
        return False
    return True
