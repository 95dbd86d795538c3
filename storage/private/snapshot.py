"""The format of a snapshot: a head, which names pages, which list entries and name their chunks.

Pages and chunks are *objects*, named by a keyed hash of their content. A new snapshot therefore shares all
that is unchanged with the one before, and any copy can make up for another's damage.
"""

import contextlib
import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cbor2
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox
from pydantic import BaseModel

from protocol.errors import Invalid

MAGIC = b"clawnode-private 1\n"
CHUNK_BYTES = 256 * 1024
# Anything smaller stands in its page.
_MAX_INLINE_BYTES = 512
# On average. A page ends at a name that hashes so, and a new entry thus changes only one page.
_PAGE_ENTRIES = 32

# For each run of a daemon, the time of its last snapshot that is accounted for. It is a version vector.
Seen = dict[str, int]
# Stores an object, and returns its name.
Put = Callable[[bytes], str]


class Entry(NamedTuple):
    """A file, or a row of the store."""

    mtime_ns: int
    size: int
    # The bytes themselves, or the names of their chunks.
    content: bytes | list[str]

    @property
    def chunks(self) -> list[str]:
        return self.content if isinstance(self.content, list) else []


class Head(BaseModel):
    # The run of the daemon that made it. A copy keeps a head for each run that no later head covers.
    run: str
    # In ms since 1970, and later than any that it has seen.
    time: int
    seen: Seen
    # The names of each part's pages.
    parts: dict[str, list[str]]
    # The names of the tasks that were kept out.
    withheld: list[str] = []

    def is_covered_by(self, seen: Seen) -> bool:
        """Whether that state grew out of this one, so that to delete this one loses nothing."""
        return seen.get(self.run, 0) >= self.time


class PrivateCopy(Protocol):
    """What a source holds for one key, as it is stored."""

    def heads(self) -> dict[str, bytes]:
        """By their runs. One that cannot be read is empty."""

    def get(self, name: str) -> bytes | None: ...


@dataclass(frozen=True, repr=False)
class Cipher:
    # Tells one key's snapshots from another's, without naming the key.
    owner: str
    _box_key: bytes
    _name_key: bytes
    _nonce_key: bytes

    @classmethod
    def of(cls, seed: bytes) -> "Cipher":
        owner, *keys = (
            hashlib.blake2b(use, key=seed, person=b"clawnode/priv/1", digest_size=32).digest()
            for use in (b"owner", b"box", b"name", b"nonce")
        )
        return cls(owner[:8].hex(), *keys)

    def name_of(self, content: bytes) -> str:
        return hashlib.blake2b(content, key=self._name_key, digest_size=16).hexdigest()

    def encrypt(self, content: bytes) -> bytes:
        """The nonce follows from the message, so the same content is the same blob, which git sends once."""
        packed = zlib.compress(content, 1)
        nonce = hashlib.blake2b(packed, key=self._nonce_key, digest_size=SecretBox.NONCE_SIZE).digest()
        return MAGIC + SecretBox(self._box_key).encrypt(packed, nonce)

    def decrypt(self, stored: bytes | None) -> bytes | None:
        try:
            return zlib.decompress(SecretBox(self._box_key).decrypt((stored or b"").removeprefix(MAGIC)))
        except CryptoError:
            return None

    def encrypt_head(self, head: Head) -> bytes:
        return self.encrypt(head.model_dump_json().encode())

    def decrypt_head(self, stored: bytes) -> Head | None:
        try:
            return Head.model_validate_json(self.decrypt(stored) or b"")
        except ValueError:
            return None


def entry_of(chunks: Iterable[bytes], mtime_ns: int, put: Put) -> Entry:
    names, size = list[str](), 0
    for chunk in chunks:
        if not names and len(chunk) <= _MAX_INLINE_BYTES:
            return Entry(mtime_ns, len(chunk), chunk)
        names.append(put(chunk))
        size += len(chunk)
    return Entry(mtime_ns, size, names)


def chunked(content: bytes) -> Iterator[bytes]:
    return (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))


def write_pages(entries: Mapping[str, Entry], put: Put) -> list[str]:
    pages: list[dict[str, Entry]] = [{}]
    for name in sorted(entries):
        pages[-1][name] = entries[name]
        if not hashlib.sha256(name.encode()).digest()[0] % _PAGE_ENTRIES:
            pages.append({})
    return [put(cbor2.dumps(page)) for page in pages if page]


class Objects:
    """Reads each object from the first copy that has it intact. It raises Invalid if none has."""

    def __init__(self, cipher: Cipher, copies: Sequence[PrivateCopy]) -> None:
        self._cipher = cipher
        self._copies = copies

    def read(self, name: str) -> bytes:
        for copy in self._copies:
            content = self._cipher.decrypt(copy.get(name))
            if content is not None and self._cipher.name_of(content) == name:
                return content
        raise Invalid("it is damaged or missing")

    def entries(self, pages: Iterable[str]) -> tuple[dict[str, Entry], bool]:
        """Those on the intact pages, and whether all pages are intact."""
        found, is_whole = dict[str, Entry](), True
        for page in pages:
            try:
                found |= {name: Entry(*fields) for name, fields in cbor2.loads(self.read(page)).items()}
            except Invalid:
                is_whole = False
        return found, is_whole

    def content(self, entry: Entry) -> bytes:
        return entry.content if isinstance(entry.content, bytes) else b"".join(map(self.read, entry.content))

    def intact(self, pages: Iterable[str]) -> dict[str, bytes]:
        found = {}
        for name, entry in self.entries(pages)[0].items():
            with contextlib.suppress(Invalid):
                found[name] = self.content(entry)
        return found

    def names_in(self, head: Head) -> set[str]:
        pages = [page for part in head.parts.values() for page in part]
        return {*pages, *(name for entry in self.entries(pages)[0].values() for name in entry.chunks)}

    def damaged_in(self, head: Head) -> list[str]:
        return self.damaged_among(self.names_in(head))

    def damaged_among(self, names: Iterable[str]) -> list[str]:
        damaged = []
        for name in names:
            try:
                self.read(name)
            except Invalid:
                damaged.append(name)
        return damaged
