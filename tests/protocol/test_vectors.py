"""The known answers of docs/vectors.json, which a second implementation can check itself against."""

import base64
import hashlib
import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from libp2p.crypto.ed25519 import create_new_key_pair
from libp2p.peer.id import ID

from protocol.encoding import decode, encode
from protocol.identity import Key, peer_id, public_key
from protocol.invite import Invite, read_invite
from protocol.record import KINDS, parse, sign

VECTORS = json.loads((Path(__file__).parents[2] / "docs" / "vectors.json").read_text(encoding="utf-8"))
NODE = Key(bytes.fromhex(VECTORS["node"]["seed"]))
AGENT = NODE.for_agent(VECTORS["agent"]["name"])


def by_hand(value):
    """Canonical CBOR from docs/protocol.md alone, sharing no code with the product."""

    def head(major, number):
        if number < 24:
            return bytes([major << 5 | number])
        power = next(power for power in range(4) if number < 256 ** (2**power))
        return bytes([major << 5 | 24 + power]) + number.to_bytes(2**power)

    if value is None or isinstance(value, bool):
        return {False: b"\xf4", True: b"\xf5", None: b"\xf6"}[value]
    if isinstance(value, int):
        return head(0, value) if value >= 0 else head(1, -1 - value)
    if isinstance(value, bytes):
        return head(2, len(value)) + value
    if isinstance(value, str):
        return head(3, len(value.encode())) + value.encode()
    if isinstance(value, list):
        return head(4, len(value)) + b"".join(map(by_hand, value))
    return head(5, len(value)) + b"".join(sorted(by_hand(key) + by_hand(item) for key, item in value.items()))


def test_the_key_is_that_of_rfc_8032_test_1():
    assert public_key(NODE.did).hex() == "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
    assert NODE.did == VECTORS["node"]["did"]


def test_the_peer_id_is_the_one_that_libp2p_derives():
    theirs = str(ID.from_pubkey(create_new_key_pair(NODE.seed).public_key))
    assert peer_id(NODE.did) == theirs == VECTORS["node"]["peer_id"]


def test_an_agents_key_follows_from_the_seed_and_its_name():
    assert AGENT.did == VECTORS["agent"]["did"] != NODE.for_agent("another").did


@pytest.mark.parametrize("vector", VECTORS["records"], ids=lambda vector: vector["payload"]["kind"])
def test_a_record_has_its_known_bytes_and_id(vector):
    fields, raw = vector["payload"], bytes.fromhex(vector["record"])
    keys = [NODE] if fields["signer"] == NODE.did else [AGENT, NODE]
    payload = by_hand(fields)
    digest = hashlib.sha256(payload).digest()
    signatures = [
        Ed25519PrivateKey.from_private_bytes(key.seed).sign(b"clawnode/record/1" + digest) for key in keys
    ]
    assert by_hand([payload, signatures]) == raw
    assert "b" + base64.b32encode(b"\x01\x71\x12\x20" + digest).decode().lower().strip("=") == vector["id"]

    body = KINDS[fields["kind"]].model_validate(fields["body"])
    signed = sign(body, keys[0], host=NODE, network=fields["network"], time=fields["time"])
    assert (signed.raw, signed.id) == (raw, vector["id"])
    assert parse(raw) == signed
    assert encode(decode(payload)) == payload


def test_an_invite_has_its_known_text_and_survives_a_mail_program():
    invite, text = Invite(**VECTORS["invite"]["fields"]), VECTORS["invite"]["text"]
    assert invite.as_text() == text
    assert read_invite(f" {text[:70].upper()}\r\n{text[70:]}\n") == invite
    with pytest.raises(ValueError, match="cut short"):
        read_invite(text[:-8])
