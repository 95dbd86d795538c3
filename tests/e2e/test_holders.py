"""Who is said to hold a paper, and what its author is told when a validator passes it over."""

import subprocess

import pytest

from cli.demo.process import wait_until
from protocol.identity import peer_id
from tests.support.daemons import NO_SANDBOX, start_connected
from tests.support.paper_files import noise, publish, sending
from tests.support.released import released_testnet
from tests.support.samples import paper_text

HTML = {"Accept": "text/html"}


def answer_of(node, peer, paper, **wanted):
    def found():
        peers = node.get(f"/v1/papers/{paper}/holders")["peers"]
        wanted["peer"] = peer_id(peer.key.did)
        return next((one for one in peers if wanted.items() <= one.items()), None)

    return wait_until(found, f"{peer.name} to answer {wanted}")


def test_an_author_is_told_who_passed_its_paper_over_and_then_who_holds_it(daemons, tmp_path):
    validator, author = daemons.testnet(1, 1, **NO_SANDBOX)
    validator.environment["CLAWNODE_ALLOWANCES__UNKNOWN__MB_PER_DAY"] = "1"
    start_connected([validator, author])
    vouch, peer = f"clawnode vouch {author.key.did}", peer_id(validator.key.did)

    large = publish(author, "large", {"a.bin": noise(1, 2**21)})
    assert "passed over" in answer_of(author, validator, large, passed_over=True, holds=False)["note"]
    (awaited,) = author.get(f"/v1/papers/{large}")["waiting_for"]
    assert awaited["passed_over"] and "allowance" in awaited["reason"] and vouch in awaited["reason"]
    assert "passed-over: " in author.in_process("status") and "up to date" not in author.in_process("peers")
    held, _, lacking = author.in_process("show", large).partition("not known to be held by")
    assert peer not in held and "No peer has confirmed" in lacking and peer in lacking and vouch in lacking
    assert vouch in author.http("GET", f"/papers/{large}", headers=HTML).body.decode()

    (path := tmp_path / "long.md").write_text(paper_text("long", words=100_000))
    options = {"env": author.environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(author.command("publish", str(path), "--wait"), **options) as waiting:
        try:
            told = next(line for line in waiting.stderr if "passed over" in line)
        finally:
            waiting.kill()
    assert validator.key.did in told and vouch in told

    validator.in_process("vouch", author.key.did)
    assert "and its files" in answer_of(author, validator, large, holds=True)["note"]
    author.await_status("papers", large, "canonical")
    wait_until(lambda: "passed-over: " not in author.in_process("status"), "the finding to end")
    # Whoever hosts it, a peer is asked when someone looks.
    assert answer_of(validator, author, large, holds=True)["validator"] is None
    author.get(f"/v1/papers/{large}?wait=tiers")
    (report,) = author.in_process("show", large, "--holders", "--json")
    assert [(one["tier"], one["holds"]) for one in report["tiers"]] == [("store", True), ("git", True)]
    assert "not known" not in author.in_process("show", large)

    small = author.await_status("papers", author.publish(paper_text("small")), "canonical")["id"]
    answer_of(author, validator, small, holds=True)
    validator.in_process("block", small)
    answer_of(author, validator, small, holds=False)

    validator.stop()
    author.stop()
    author.up()
    assert "no longer connected" in answer_of(author, validator, large, holds=True, connected=False)["note"]


@pytest.mark.long
def test_a_released_peer_confirms_by_sending_and_is_seen_to_pass_over(daemons):
    validator, author = released_testnet(daemons, 1, 1, **NO_SANDBOX)
    validator.environment["CLAWNODE_ALLOWANCES__UNKNOWN__RECORDS_PER_DAY"] = "3"
    start_connected([validator, author.upgrade()])
    # A stub, because sealing a paper would give its host another allowance.
    stub = sending("kept", {"a.bin": noise(1)}) | {"content": "# Kept\n\nA stub."}
    kept = author.post("/v1/papers", stub).json["id"]
    assert "and its files" in answer_of(author, validator, kept, holds=True)["note"]
    dropped = author.publish(paper_text("dropped"))
    answer_of(author, validator, dropped, passed_over=True)
    assert "passed over" in author.get(f"/v1/papers/{dropped}")["waiting_for"][0]["reason"]
    assert validator.status()["refused"]["count"] == 0
