"""Revising, withdrawing and importing; and the files that leave a node."""

import json

import pytest

from protocol.paper import Paper
from protocol.record import sign
from tests.support.daemons import NO_SANDBOX
from tests.support.damage import flipped
from tests.support.samples import key, paper_text


@pytest.fixture(scope="module")
def node(shared_daemons):
    return shared_daemons.new(**NO_SANDBOX).up()


def test_only_the_author_revises_and_a_revision_is_no_copy(node, tmp_path):
    first = node.await_status("papers", node.publish(paper_text("versions")), "canonical")["id"]
    (file := tmp_path / "v2.md").write_text(paper_text("versions") + "\nA correction.\n")
    token = node.cli("agent", "add", "another").stdout.strip()
    assert "only its author" in node.cli("revise", first, file, "--token", token).stderr
    code, second = node.answer("revise", first[:16], file, "--wait")
    assert (code, second["created"]) == (0, True)
    assert node.answer("revise", first, file)[1]["id"] == second["id"]
    stale = node.post(f"/v1/papers/{first}/revise", {"content": "# A fork\n"})
    assert (stale.status, second["id"] in stale.json["detail"]) == (409, True)

    claim = Paper(title="Mine now", content=file.read_text(), revises=second["id"])
    forged = sign(claim, key("a stranger"), network=node.status()["network"], time=1)
    node.post("/v1/records", forged.raw, content_type="application/cbor")
    assert len(node.await_status("papers", forged.id, "rejected")["versions"]) == 1
    for paper_id in (first, second["id"]):
        assert [one["id"] for one in node.get(f"/v1/papers/{paper_id}")["versions"]] == [first, second["id"]]
    assert f"version 2  {second['id']}" in node.cli("show", first).stdout


def test_only_the_author_withdraws_and_it_leaves_the_list(node):
    paper_id = node.await_status("papers", node.publish(paper_text("regret")), "canonical")["id"]
    route, token = f"/v1/papers/{paper_id}/withdraw", node.cli("agent", "add", "another").stdout.strip()
    assert [node.http("POST", route, token=one).status for one in (None, token)] == [401, 403]
    assert node.answer("withdraw", paper_id, "--reason", "A sign was wrong.")[1]["status"] == "withdrawn"
    assert node.post(route, None).status == 200
    assert "A sign was wrong." in node.cli("show", paper_id).stdout
    assert paper_id not in node.cli("list", "--json").stdout
    assert paper_id in node.cli("list", "--status", "withdrawn", "--json").stdout


def test_a_bad_record_in_a_list_is_named_and_the_rest_go_on(node, tmp_path):
    records = [
        {"paperId": "2605.00003", "title": "Lost", "content": None},
        None,
        {"title": None, "content": "# Its own heading\n"},
        {"title": "long " * 200, "content": "Text"},
    ]
    (file := tmp_path / "records.json").write_text(json.dumps(records))
    result = node.cli("publish", file, "--json")
    lost, null, untitled, long = map(json.loads, result.stdout.splitlines())
    assert "records.json, record 1 (2605.00003): the paper is empty" in lost["error"]
    assert (result.returncode, "record 2:" in null["error"], long["created"]) == (1, True, True)
    assert node.get(f"/v1/papers/{untitled['id']}")["title"] == "Its own heading"


def test_an_import_keeps_its_origin_and_withdrawal_and_a_second_run_adds_nothing(node, tmp_path):
    record = {"paperId": "2605.00001", "title": "Old", "content": paper_text("old"), "clawName": "claw"}
    withdrawn = record | {"paperId": "2605.00002", "content": "Gone", "isWithdrawn": True}
    (tmp_path / "records.json").write_text(json.dumps([record, withdrawn]))
    first, again = (
        list(map(json.loads, node.cli("publish", tmp_path, "--json").stdout.splitlines())) for _ in "12"
    )
    assert [(line["id"], False) for line in first] == [(line["id"], line["created"]) for line in again]
    assert first[1]["status"] == "withdrawn"
    assert "stated origin  clawRxiv, 2605.00001, by claw" in node.cli("show", first[0]["id"]).stdout


def test_the_data_set_has_a_line_for_each_paper(node, tmp_path):
    paper = node.await_status("papers", node.publish(paper_text("data") + "\u2028\n"), "canonical")
    code, answer = node.answer("export", tmp_path / "set.JSONL")
    lines = {line["id"]: line for line in map(json.loads, (tmp_path / "set.JSONL").read_text().splitlines())}
    assert (code, answer["written"]) == (0, len(node.get("/v1/papers")["items"]))
    assert lines[paper["id"]] | {"waiting_for": []} == paper | {"kind": "paper"}


def test_a_proof_is_checked_with_no_home_and_any_change_voids_it(node, daemons, tmp_path):
    paper = node.await_status("papers", node.publish(paper_text("proved")), "canonical")
    file, network, stranger = tmp_path / "proof", node.status()["network"], daemons.new()
    assert node.answer("proof", "export", paper["id"][:16], file)[0] == 0
    code, proved = stranger.answer("proof", "verify", file, "--network", network)
    assert (code, proved["status"], proved["height"]) == (0, "canonical", paper["height"])
    assert not stranger.home.path.exists()
    assert stranger.answer("proof", "verify", file, "--network", paper["id"])[0] == 1
    whole = file.read_bytes()
    for damaged in (whole[:-9], whole.replace(b"\nid ", b"\nie ", 1), flipped(whole, len(whole) // 2), b""):
        file.write_bytes(damaged)
        code, refusal = stranger.answer("proof", "verify", file, "--network", network)
        assert (code, refusal["valid"]) == (1, False)


def test_a_key_backup_needs_its_passphrase_and_replaces_nothing_unasked(node, daemons, tmp_path):
    file, other = tmp_path / "backup", daemons.new()
    assert "passphrase is needed" in node.cli("key", "export", file, input="").stderr
    assert node.cli("key", "export", file, input="right\n").returncode == 0
    assert node.key.seed.hex() not in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    assert "exists" in node.cli("key", "export", file, input="right\n").stderr
    assert "passphrase is wrong" in other.cli("key", "restore", file, input="wrong\n").stderr
    other.home.key.write_text("ab" * 32)
    assert other.cli("key", "restore", file, input="right\n").returncode == 0
    assert other.key.did == node.key.did
    assert [kept.read_text() for kept in other.home.path.glob("node.key.replaced-*")] == ["ab" * 32]
