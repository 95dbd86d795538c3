"""The signed envelope around everything that a node stores or sends."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, Field, ValidationError

from protocol.ballot import Precommit, Prevote, Proposal
from protocol.challenge import Challenge
from protocol.charter import Charter
from protocol.data import Data
from protocol.encoding import decode, decode_again, encode, id_of_digest
from protocol.errors import Invalid, TooLarge, explain
from protocol.fields import RECEIVED, Body, Did, Id, Name, Value
from protocol.identity import Key, is_signed
from protocol.limits import MAX_RECORD_BYTES
from protocol.motion import Consent, Motion, Vouch
from protocol.paper import Paper
from protocol.remarks import Comment, Rating
from protocol.review import Review
from protocol.update import Update
from protocol.withdrawal import Withdrawal

VERSION = 1
KINDS: dict[str, type[Body]] = {
    body.kind: body
    for family in (
        (Paper, Withdrawal, Update, Data, Review),
        (Challenge, Comment, Rating),
        (Charter, Motion, Consent, Vouch),
        (Proposal, Prevote, Precommit),
    )
    for body in family
}
_DOMAIN = b"clawnode/record/1"
# The end of the year 9999, so that every time can be shown as a date.
_MAX_TIME_MS = 253_402_300_799_999

B = TypeVar("B", bound=Body)


class _Payload(Value):
    model_config = ConfigDict(extra="forbid")

    v: Annotated[int, Field(ge=VERSION, le=VERSION)]
    network: Id | None
    kind: Name
    signer: Did
    host: Did
    time: Annotated[int, Field(ge=0, le=_MAX_TIME_MS)]
    body: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    # The bytes as received, which are what is stored and forwarded.
    raw: bytes
    # A first charter names no network; here it has its own id.
    network: str
    kind: str
    signer: str
    host: str
    # Milliseconds since 1970, as the signer claims. For display only.
    time: int
    # None for a kind that this version does not know.
    body: Body | None

    def body_as(self, expected: type[B]) -> B:
        if not isinstance(self.body, expected):
            raise Invalid(f"{self.id} is of kind {self.kind}, not {expected.kind}")
        return self.body


def sign(body: Body, signer: Key, *, network: str | None, time: int, host: Key | None = None) -> Record:
    host = host or signer
    fields = {"network": network, "kind": body.kind, "signer": signer.did, "host": host.did, "time": time}
    payload = encode({"v": VERSION, **fields, "body": body.model_dump()})
    digest = hashlib.sha256(payload).digest()
    keys = [signer] if host.did == signer.did else [signer, host]
    raw = encode([payload, [key.sign(_DOMAIN + digest) for key in keys]])
    _require_size(raw)
    record_id = id_of_digest(digest)
    return Record(record_id, raw, network or record_id, body.kind, signer.did, host.did, time, body)


def parse(raw: bytes, *, checksummed: bool = False) -> Record:
    """Checks size, encoding, signatures and body, in that order, and raises Invalid at the first fault.

    `checksummed` skips the encoding and the signatures, for bytes that passed before and are unchanged.
    """
    _require_size(raw)
    read = decode_again if checksummed else decode
    match read(raw):
        case [bytes() as encoded, list() as signatures]:
            pass
        case _:
            raise Invalid("not a record: expected [payload, [signatures]]")
    try:
        payload = _Payload.model_validate(read(encoded))
    except ValidationError as error:
        raise Invalid(f"malformed payload: {explain(error)}") from None
    digest = hashlib.sha256(encoded).digest()
    if not checksummed:
        _require_signatures(payload, digest, signatures)
    if payload.network is None and payload.kind != Charter.kind:
        raise Invalid("only a first charter may name no network")
    try:
        model = KINDS.get(payload.kind)
        body = model.model_validate(payload.body, context=RECEIVED) if model else None
    except ValidationError as error:
        raise Invalid(f"malformed {payload.kind}: {explain(error)}") from None
    record_id = id_of_digest(digest)
    network = payload.network or record_id
    return Record(record_id, raw, network, payload.kind, payload.signer, payload.host, payload.time, body)


def parse_as(record_id: str, raw: bytes, *, checksummed: bool = False) -> Record:
    """Parses bytes that a tier or a peer gave for an id."""
    record = parse(raw, checksummed=checksummed)
    if record.id != record_id:
        raise Invalid(f"the bytes are those of another record, {record.id}")
    return record


def _require_size(raw: bytes) -> None:
    if len(raw) > MAX_RECORD_BYTES:
        raise TooLarge(f"oversized: the record has {len(raw):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")


def _require_signatures(payload: _Payload, digest: bytes, signatures: list[object]) -> None:
    signers = {"signer": payload.signer}
    if payload.host != payload.signer:
        signers["host"] = payload.host
    if len(signatures) != len(signers):
        raise Invalid(f"expected {len(signers)} signature(s), found {len(signatures)}")
    for (role, did), signature in zip(signers.items(), signatures, strict=True):
        if not isinstance(signature, bytes) or not is_signed(did, _DOMAIN + digest, signature):
            raise Invalid(f"the {role}'s signature does not match")
