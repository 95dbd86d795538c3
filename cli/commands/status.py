"""`clawnode status` and `peers`."""

from collections.abc import Iterator, Sequence

import typer

from cli.client import Client, NotRunning, Refused
from cli.output import AsJson, Failure, complain, date, say, say_json, say_table
from protocol.api.common import Page
from protocol.api.peers import PeerAddress, PeerReport
from protocol.api.status import (
    Health,
    LedgerStatus,
    NodeStatus,
    StorageStatus,
    SyncStatus,
    TierStatus,
    not_answering,
)
from protocol.text import counted

# A daemon that has just started waits up to 10 s for libp2p before it answers, and then 3 s for its tiers.
STATUS_TIMEOUT_S = 15


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the node's health, with a remedy for each finding, and its network, peers, ledger and tiers."""
    try:
        client = Client(context.obj, timeout_s=STATUS_TIMEOUT_S)
        # A node that listens at an address other than loopback gives the details only to a token.
        node = client.get_with_token(NodeStatus, "status")
    except Refused:
        raise
    except Failure as failure:
        found = not_answering(failure)
        remedy = "" if isinstance(failure, NotRunning) else f". {found.remedy}"
        raise Failure(f"{found.state}, {found.code}: {found.message}{remedy}") from None
    if as_json:
        say_json(node)
    else:
        say_table([*_health_rows(node.health), *_node_rows(client.url, node)])


def _health_rows(health: Health | None) -> Iterator[tuple[str, str]]:
    yield "health", health.state if health else "unknown: restart the daemon, which runs an earlier version"
    for one in health.findings if health else ():
        yield one.state, f"{one.code}: {one.message}"
        yield "", one.remedy


def _node_rows(url: str, node: NodeStatus) -> Iterator[tuple[str, object]]:
    validators = f"{len(node.validators)} validator(s)" if node.charter else "its charter has not arrived"
    yield "network", f"{node.network} ({validators})"
    yield "node", f"{node.did} ({node.role})"
    if node.footing == "unknown":
        yield (
            "",
            "its work shares the allowance of unknown hosts, until some is sealed or a validator vouches",
        )
    yield "http", url
    yield "listen", " ".join(node.listen) or "nowhere"
    yield "records", f"{node.records:,}, with the digest {node.digest}"
    if node.catching_up:
        yield "catching up", node.catching_up.as_text()
    yield from _ledger(node.ledger)
    for name, tier in node.tiers.items():
        yield name, _lag(tier)
    yield from _storage(node.storage)
    yield "sandbox", node.sandbox.backend or node.sandbox.trouble or "not tested yet"
    if cluster := node.cluster:
        ready = f"{counted(cluster.workers, 'worker')} ready, with {counted(cluster.threads, 'thread')}"
        yield "cluster", "; ".join(filter(None, [ready, cluster.trouble]))
    yield "peers", node.peers_trouble or node.peers
    for peer in node.sync:
        over_quota = f", {peer.passed_over} passed over" if peer.passed_over else ""
        yield "", f"{peer.peer} {_lag(peer)}{over_quota}"
    if node.refused.count:
        last = node.refused.recent[-1]
        yield "refused", f"{node.refused.count}; the last, from {last.peer}: {last.reason}"
    if count := node.passed_over.count:
        yield "passed over", f"{count:,} time(s); the last because {node.passed_over.last_reason}"


def _ledger(ledger: LedgerStatus) -> Iterator[tuple[str, str]]:
    yield "ledger", f"height {ledger.height}"
    for awaited in ledger.waiting_for:
        yield "", f"{awaited.validator}: {awaited.reason}"
    for vote in ledger.double_votes:
        ballots = f"{vote.kind}s at height {vote.height}, round {vote.round}"
        yield "double vote", f"{vote.validator} signed different {ballots}: {' '.join(vote.records)}"
    for conflict in ledger.conflicts:
        yield "conflict", f"retired validators decided height {conflict.height} a second time. It is ignored"


def _storage(storage: StorageStatus) -> Iterator[tuple[str, str]]:
    quota = f" of {storage.quota_bytes // 2**20:,}" if storage.quota_bytes else ""
    yield "disk", f"{storage.used_bytes / 2**20:,.1f}{quota} MB used"
    if storage.blocked:
        yield "blocked", f"{storage.blocked:,} of the records"
    if scrub := storage.scrub:
        state = (
            f"ended {date(int(1000 * scrub.finished))}"
            if scrub.finished
            else f"at {scrub.checked:,} of {scrub.total:,}"
        )
        yield "scrub", f"{state}; {scrub.found} fault(s) found, {scrub.repaired} repaired"
        for tier, cause in scrub.unchecked.items():
            yield "", f"{tier} could not be checked: {cause}"


def _lag(follower: TierStatus | SyncStatus | PeerReport) -> str:
    behind = f"{follower.behind:,} behind" if follower.behind else ""
    if follower.trouble:
        return ": ".join(filter(None, (behind, follower.trouble)))
    if follower.behind is None:
        return "not heard yet"
    if not isinstance(follower, TierStatus) and follower.waiting_for:
        behind += f", waiting for {follower.waiting_for}"
    if isinstance(follower, TierStatus) or follower.lacks == 0:
        return behind or "up to date"
    ours = (
        f"it has yet to confirm {follower.lacks:,} of ours"
        if follower.lacks
        else "it has not said whether it has ours"
    )
    return f"{behind or 'we have its records'}; {ours}"


def peers(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the peers that this node is connected to, has timed out, or knows of."""
    # Only the operator's token gets the addresses.
    page = Client(context.obj).get_with_token(Page[PeerReport], "peers")
    if as_json:
        for peer in page.items:
            say_json(peer)
    elif page.items:
        say_table(
            [["peer", "role", "state", "at", ""], *(row for peer in page.items for row in _peer_rows(peer))]
        )
    else:
        say("This node knows no peer. `clawnode invite` prints an invite for one.")
    if page.next:
        complain(f"these are the first {len(page.items):,}. The rest are at /v1/peers?cursor={page.next}")


def _peer_rows(peer: PeerReport) -> Iterator[Sequence[object]]:
    """The peer's own row, then one for each of its other addresses that has failed."""
    addresses = sorted(peer.addresses or [], key=lambda one: one.trouble != peer.trouble)
    if peer.direction:
        place = "a relay" if peer.relayed else peer.ip
    else:
        place = _place(addresses.pop(0)) if addresses else ""
    state = peer.direction or ("not connected" if peer.state == "known" else peer.state)
    yield [peer.peer, "validator" if peer.validator else "mirror", state, place, _peer_notes(peer)]
    yield from (["", "", "unreachable", _place(one), one.trouble] for one in addresses if one.trouble)


def _place(entry: PeerAddress) -> str:
    place = entry.address.partition("/p2p/")[0]
    return f"{place} (a relay)" if "/p2p-circuit/" in entry.address else place


def _peer_notes(peer: PeerReport) -> str:
    notes = [_lag(peer)] if peer.direction else []
    if peer.passed_over:
        notes.append(f"{peer.passed_over:,} passed over")
    if peer.time_out_s is not None:
        notes.append(f"{peer.time_out_s:,} s left")
    if peer.trouble and not peer.direction:
        notes.append(peer.trouble)
    return "; ".join(notes)
