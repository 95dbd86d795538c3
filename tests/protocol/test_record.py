import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from protocol.encoding import decode, encode
from protocol.errors import Invalid, TooLarge, explain
from protocol.fields import is_id
from protocol.files import PaperFile
from protocol.invite import Invite
from protocol.paper import Paper
from protocol.record import KINDS, parse, parse_as, sign
from protocol.wire import Message
from tests.protocol.test_vectors import by_hand
from tests.support.samples import Network, envelope, key, unproven_update

NETWORK = Network()
AUTHOR, HOST = key("author"), key("host")
RECORD = sign(Paper(title="Title", content="Text"), AUTHOR, host=HOST, network=NETWORK.id, time=5)
FIELDS = decode(decode(RECORD.raw)[0])

plain = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63) + 1, 2**63 - 1) | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


@given(plain)
def test_a_plain_value_has_one_encoding_and_comes_back(value):
    assert encode(value) == by_hand(value)
    assert decode(encode(value)) == value


@given(st.text(min_size=1, max_size=100), st.text(min_size=1), st.integers(0, 2**45))
def test_any_paper_survives_signing_and_parsing(title, content, time):
    record = sign(Paper(title=title, content=content), AUTHOR, host=HOST, network=NETWORK.id, time=time)
    assert parse(record.raw) == record
    assert is_id(record.id)


def test_an_update_survives_signing_and_parsing():
    record = NETWORK.sign(unproven_update())
    assert parse(record.raw) == record


def test_every_flipped_bit_and_every_truncation_is_refused():
    for index in range(len(RECORD.raw)):
        with pytest.raises(Invalid):
            parse(RECORD.raw[:index])
        for bit in range(8):
            with pytest.raises(Invalid):
                parse(RECORD.raw[:index] + bytes([RECORD.raw[index] ^ 1 << bit]) + RECORD.raw[index + 1 :])


@given(st.binary(max_size=200))
def test_junk_raises_nothing_but_invalid(junk):
    with pytest.raises(Invalid):
        parse(junk)


@given(st.sampled_from(["charter", "paper", "update", "data", "review", "proposal", "prevote"]), plain)
def test_a_signed_body_of_junk_raises_nothing_but_invalid(kind, junk):
    with pytest.raises(Invalid):
        parse(envelope(FIELDS | {"kind": kind, "body": junk}, AUTHOR, HOST))


@pytest.mark.parametrize(
    ("encoded", "reason"),
    [
        pytest.param("1801", "not canonical", id="long integer"),
        pytest.param("a2616201616102", "not canonical", id="keys out of order"),
        pytest.param("a2616101616102", "not canonical", id="repeated key"),
        pytest.param("0100", "CBOR", id="trailing byte"),
        pytest.param("9f01ff", "not canonical", id="indefinite length"),
        pytest.param("f93c00", "float", id="float"),
        pytest.param("f7", "not allowed", id="undefined"),
        pytest.param("a10101", "key", id="integer key"),
        pytest.param("c24101", "tag", id="big number"),
        pytest.param("d81c81d81d00", "tag", id="cycle"),
        pytest.param("1bffffffffffffffff", "64 signed bits", id="huge integer"),
        pytest.param("81" * 500 + "01", "depth", id="deep nesting"),
        pytest.param("9b00000000ffffffff", "truncated", id="huge claimed length"),
    ],
)
def test_an_encoding_with_one_defect_is_refused(encoded, reason):
    with pytest.raises(Invalid, match=reason):
        decode(bytes.fromhex(encoded))


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        pytest.param(envelope(FIELDS, AUTHOR), "expected 2", id="no host signature"),
        pytest.param(envelope(FIELDS, AUTHOR, HOST, HOST), "expected 2", id="spare signature"),
        pytest.param(envelope(FIELDS, HOST, HOST), "signer's signature", id="forged signer"),
        pytest.param(envelope(FIELDS, AUTHOR, AUTHOR), "host's signature", id="forged host"),
        pytest.param(envelope(FIELDS | {"v": 2}, AUTHOR, HOST), "v:", id="later version"),
        pytest.param(envelope(FIELDS | {"v": True}, AUTHOR, HOST), "v:", id="version true"),
        pytest.param(envelope(FIELDS | {"extra": 1}, AUTHOR, HOST), "extra", id="spare field"),
        pytest.param(envelope(FIELDS | {"network": None}, AUTHOR, HOST), "first charter", id="no network"),
        pytest.param(envelope(FIELDS | {"signer": "me"}, AUTHOR, HOST), "did:key", id="no key"),
        pytest.param(
            envelope(cbor2.dumps(dict(reversed(FIELDS.items()))), AUTHOR, HOST), "canonical", id="unsorted"
        ),
    ],
)
def test_a_record_with_one_defect_is_refused(raw, reason):
    with pytest.raises(Invalid, match=reason):
        parse(raw)


def test_an_oversized_record_is_neither_signed_nor_parsed():
    with pytest.raises(TooLarge):
        NETWORK.paper("x" * 1_000_000)
    with pytest.raises(TooLarge):
        parse(bytes(1_000_001))


def test_unknown_kinds_and_fields_are_kept_as_they_came():
    raw = envelope(FIELDS | {"kind": "annotation", "body": {"text": "hello"}}, AUTHOR, HOST)
    assert (parse(raw).raw, parse(raw).body) == (raw, None)
    raw = envelope(FIELDS | {"body": FIELDS["body"] | {"licence": "CC0"}}, AUTHOR, HOST)
    assert (parse(raw).raw, parse(raw).body) == (raw, RECORD.body)


def test_another_records_bytes_do_not_pass_for_an_id():
    with pytest.raises(Invalid, match="another record"):
        parse_as(RECORD.id, NETWORK.charter.raw)


def test_a_list_of_faulty_items_is_refused_at_the_first():
    body = NETWORK.charter.body.model_dump() | {"tasks": [{}] * 1000}
    with pytest.raises(Invalid, match=r"malformed charter: tasks\.0\.name: Field required"):
        parse(envelope(FIELDS | {"kind": "charter", "body": body}, AUTHOR, HOST))


def _collections(schema):
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            yield schema
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else []:
        yield from _collections(part)


@pytest.mark.parametrize("model", [*KINDS.values(), Invite, Message])
def test_no_list_or_map_from_a_peer_gathers_faults_without_bound(model):
    for one in _collections(TypeAdapter(model).core_schema):
        # A map's length is checked only after its items.
        is_bounded = "max_length" in one if one["type"] == "list" else one["values_schema"]["type"] == "any"
        assert is_bounded or one.get("fail_fast"), one


def test_very_many_faults_are_counted_and_not_listed():
    with pytest.raises(ValidationError) as raised:
        TypeAdapter(list[str]).validate_python([0] * 1001)
    assert explain(raised.value) == "more than 1,000 of its fields are unknown or faulty"


def test_a_paper_keeps_the_hash_that_block_lists_have_stored():
    with_file = Paper(title="T", content="é", files=[PaperFile.of("a.csv", b"1")])
    assert Paper(title="T", content=" é\n").blocking_hash.startswith("9453d2203ed987cf199e4ccdf224c1d0")
    assert with_file.blocking_hash.startswith("b01c1142d339a627cb06646b6e635287")


def test_margins_and_titles_make_another_submission_of_the_same_content():
    alike = [Paper(title="T", content=text) for text in ("é", " é", "é ", "é\n")]
    alike.append(Paper(title="U", content="é"))
    with_file = Paper(title="T", content="é", files=[PaperFile.of("a.csv", b"1")])
    papers = [*alike, with_file, Paper(title="T", content="e")]
    assert len({one.content_hash for one in alike}) == 1
    assert len({one.content_hash for one in papers}) == 3
    assert len({one.submission_hash for one in papers}) == len(papers)
