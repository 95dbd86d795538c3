"""An invite or a ticket as it is typed, or the CBOR inside one, and the addresses that it gives."""

import base64
import functools

from node.p2p.discovery.scopes import Scope, endpoint_of, for_invite, may_pass, scope_of
from node.recovery.backups import name_of
from protocol.encoding import encode
from protocol.errors import Invalid
from protocol.invite import Amendment, Invite, Ticket, is_invite, is_ticket, peer_of, read_invite, read_ticket
from tests.fuzz import trees
from tests.fuzz.material import VECTORS, as_text, words
from tests.support.samples import key

# An invite has no limit of its own. It is an argument of a command, and Linux passes none that is longer.
LIMIT = 128 * 1024


def seeds():
    fields, text = VECTORS["invite"]["fields"], VECTORS["invite"]["text"]
    (address,) = fields["addresses"]
    hosts = [
        "ip4/203.0.113.7",
        "ip6/::ffff:10.0.0.1",
        "ip6/2001:db8::1",
        "dns/a.example.org.",
        "dns4/localhost",
    ]
    addresses = [address.replace("ip4/127.0.0.1", host) for host in hosts]
    addresses.append(f"{address}/p2p-circuit/p2p/{peer_of(address)}")
    typed = [text, f" {text[:70]}\r\n {text[70:].upper()}\n"]
    invite = read_invite(text)
    pinning = invite.model_copy(
        update={"amendment": Amendment(height=3, entry=invite.charter, since=invite.network)}
    )
    ticket = Ticket(invite=pinning, founder=key("founder").did, secret="0" * 32, expires=2**40)
    maps = [pinning.model_dump(), ticket.model_dump(), *(fields | {"addresses": [one]} for one in addresses)]
    return [one.encode() for one in [*typed, ticket.as_text()]] + list(map(encode, maps))


def dictionary():
    return words("protocol/invite.py", "node/p2p/discovery/scopes.py")


@functools.cache
def _donors():
    return [place for seed in seeds() for place in trees.places(trees.tree_of(seed) or [])]


def mutate(data, rng, mutate_bytes):
    return trees.mutated(data, rng, mutate_bytes, _donors())


pump = trees.pumped


def target(data):
    code = base64.b32encode(data).decode().rstrip("=")
    for text in (as_text(data), f"clawseat1{code}"):
        try:
            ticket = read_ticket(text)
        except Invalid:
            continue
        assert is_ticket(text) and read_ticket(ticket.as_text()) == ticket
        assert Ticket.model_validate_json(ticket.model_dump_json()) == ticket
    for text in (as_text(data), f"clawnode1{code}"):
        try:
            invite = read_invite(text)
        except Invalid:
            is_invite(text)
            continue
        assert is_invite(text)
        assert name_of(text).startswith("the invite")
        assert read_invite(invite.as_text()) == invite
        # As a home keeps it.
        assert Invite.model_validate_json(invite.model_dump_json()) == invite
        for address in invite.addresses:
            assert endpoint_of(address).peer in address
            assert may_pass(address, Scope.LOOPBACK) == (scope_of(address) is not None)
        assert set(for_invite(invite.addresses, invite.addresses)) <= set(invite.addresses)
