"""Runs the commands of docs/recovery.md, each after causing its symptom."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cli.demo.process import wait_until
from node.base.settings import load_settings
from storage.bucket import Bucket, Location
from storage.git.archive import Archive
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import DAMAGES, flip_in_file, flipped, rewrite
from tests.support.git_server import TOKEN, bare_repository, git_server
from tests.support.programs import ROOT, new_bucket, s3_settings
from tests.support.samples import Network, paper_text

SECTIONS = re.split(r"^## (.*)\n", (ROOT / "docs" / "recovery.md").read_text(), flags=re.MULTILINE)[1:]
COMMANDS = {
    heading: "".join(blocks)
    for heading, text in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)
    if (blocks := re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
}
PREPARATION = "Before anything goes wrong"


def follow(heading, node, folder, **variables):
    path = f"{Path(sys.executable).parent}:{node.environment['PATH']}"
    environment = node.environment | variables | {"CLAWNODE_HOME": str(node.home.path), "PATH": path}
    command = ["bash", "-euc", COMMANDS[heading]]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def healthy(shared_daemons):
    """A stopped validator that took the runbook's advice, and a peer that is still up."""
    folder = shared_daemons.folder
    node, peer = shared_daemons.testnet(1, 1, CLAWNODE_PASSPHRASE="pässphrase", **NO_SANDBOX)
    node.environment["CLAWNODE_STORAGE__GIT__REMOTE"] = str(bare_repository(folder / "remote.git"))
    start_connected([node, peer])
    token = node.cli("agent", "add", "ada").stdout.strip()
    ids = [
        node.http("POST", "/v1/papers", {"content": paper_text(n)}, token=token).json["id"] for n in range(3)
    ]
    paper, *_ = (node.await_status("papers", paper_id, "canonical") for paper_id in ids)
    assert node.cli("withdraw", ids[2], "--token", token).returncode == 0
    await_rest([node, peer])
    (folder / "kept").mkdir()
    follow(PREPARATION, node, folder / "kept")
    late = node.answer("agent", "add", "late")[1]["did"]
    variables = {"ARCHIVE_URL": f"file://{folder}/remote.git", "INVITE": peer.cli("invite").stdout.strip()}
    variables |= {"ID": paper["id"], "DID": paper["author"], "NETWORK": node.status()["network"]}
    found = SimpleNamespace(
        home=node.home, held=node.everything(), paper=paper, token=token, late=late, variables=variables
    )
    await_rest([node])
    node.stop()
    return found


def lose_the_home(case):
    shutil.rmtree(case.node.home.path)


def damage_every_copy(case):
    lose_the_home(case)
    paper_id, export = case.paper["id"], case.folder / "records.clawnode"
    rewrite(export, lambda content: content[: len(content) // 2])
    remote = shutil.copytree(
        case.variables["ARCHIVE_URL"].removeprefix("file://"), case.folder / "remote.git"
    )
    for pack in remote.glob("objects/pack/*.pack"):
        rewrite(pack, DAMAGES["a truncation"])
    location = new_bucket(case.request.getfixturevalue("minio"))
    whole = dict(Archive(case.home.archive, case.held["network"]).scan())
    Bucket(location, case.held["network"]).put(whole | {case.held["network"]: flipped(whole[paper_id])})
    case.node.environment |= s3_settings(location)
    case.variables = case.variables | {"ARCHIVE_URL": str(remote)}


def lose_the_key(case):
    case.node.home.key.write_text("ab" * 32)
    shutil.rmtree(case.node.home.agents)


def cut_the_store_short(case):
    rewrite(case.node.home.store / "data.mdb", DAMAGES["a truncation"])
    for command in ("run", "scrub"):
        result = case.node.cli(command)
        assert (result.returncode, "the store is damaged" in result.stderr) == (1, True)


def flip_a_bit_in_both_tiers(case):
    flip_in_file(case.node.home.store, case.paper["id"])
    shutil.rmtree(case.node.home.archive)
    case.node.up()


def flip_a_bit_in_a_view(case):
    flip_in_file(case.node.home.store, case.paper["id"], in_summary=True)
    assert case.node.answer("scrub")[0] == 1


SYMPTOMS = {
    "The disk is dead": lose_the_home,
    "Every copy is damaged or incomplete": damage_every_copy,
    "Only peers are left": lose_the_home,
    "The records are back, but the node has a new key": lose_the_key,
    'The node will not start: "the store is damaged"': cut_the_store_short,
    "A read answers 503, or the disk is suspect": flip_a_bit_in_both_tiers,
    "A status or a list looks wrong": flip_a_bit_in_a_view,
}
OTHERS = {
    "A token waits after a recovery": r"ada +trusted.*No token waits",
    "A tier is behind": r"\ngit +up to date",
    "Something must not be kept here": r"blocked the author did:key:\w+\n(removed \w+\n){4}$",
    "Someone doubts a status": r"status +canonical, at height 1\n.*The proof is sound",
}


@pytest.fixture
def case(healthy, daemons, tmp_path, request):
    node = daemons.new(CLAWNODE_PASSPHRASE="pa\u0308ssphrase", **NO_SANDBOX)
    shutil.copytree(healthy.home.path, node.home.path)
    folder = shutil.copytree(healthy.home.path.parents[1] / "kept", tmp_path / "kept")
    return SimpleNamespace(**vars(healthy), node=node, folder=folder, request=request)


def test_every_command_of_the_runbook_is_run_here():
    assert COMMANDS.keys() == {PREPARATION, *SYMPTOMS, *OTHERS}


@pytest.mark.parametrize(
    "heading", [pytest.param(one, marks=[] if "disk" in one else pytest.mark.long) for one in SYMPTOMS]
)
def test_the_remedy_brings_everything_back(case, heading):
    node = case.node
    SYMPTOMS[heading](case)
    if node.process:
        wait_until(lambda: node.status()["peers"], "a peer to ask")
    follow(heading, node, case.folder, **case.variables)
    if "peers" in heading:
        assert "ada work again" in follow("A token waits after a recovery", node, case.folder)
    node.stop()
    # A stopped node asks no peer, which could make up for the remedy.
    assert node.answer("scrub")[0] == 0
    node.home.network.unlink()
    assert node.up().everything() == case.held
    again = node.http("POST", "/v1/papers", {"content": case.paper["content"]}, token=case.token)
    assert (again.status, again.json["id"], node.status()["role"]) == (200, case.paper["id"], "validator")
    assert node.in_process("agent", "add", "late", "--json")[0]["did"] == case.late
    node.await_status("papers", node.publish(paper_text("after")), "canonical")


@pytest.mark.parametrize("heading", OTHERS)
def test_the_commands_say_what_the_runbook_promises(case, heading):
    if "tier" in heading:
        case.node.up()
    assert re.search(OTHERS[heading], follow(heading, case.node, case.folder, **case.variables), re.DOTALL)


def recover(case, *sources, flags=()):
    """Into an empty home. Gives the exit status and the report."""
    lose_the_home(case)
    return case.node.answer("recover", *(part for one in sources for part in ("--from", one)), *flags)


@pytest.mark.long
def test_a_store_that_lmdb_cannot_read_is_set_aside_and_searched_for_records(case):
    node = case.node
    rewrite(node.home.store / "data.mdb", lambda data: bytes(8192) + data[8192:])
    shutil.rmtree(node.home.archive)
    node.home.network.write_text(json.dumps(json.loads(node.home.network.read_text()) | {"addresses": []}))
    follow('The node will not start: "the store is damaged"', node, case.folder)
    (aside,) = node.home.path.glob("store.damaged-*")
    assert node.up().everything() == case.held
    node.stop()
    status, report = recover(case, shutil.move(aside, case.folder))
    assert (status, report["restored"], len(report["unread"])) == (1, case.held["records"], 1)


@pytest.mark.long
def test_a_proof_has_the_charter_that_an_export_has_lost(case):
    network, export = case.held["network"], case.folder / "records.clawnode"
    follow("Someone doubts a status", case.node, case.folder, **case.variables)
    rewrite(export, lambda data: re.sub(rf"record {network} .*\n".encode(), b"", data))
    status, report = recover(case, export)
    assert (status, report["restored"], report["damaged"]) == (1, 0, [network])
    status, report = recover(case, export, case.folder / "paper.proof")
    assert (status, report["restored"]) == (0, case.held["records"])


@pytest.mark.long
def test_of_several_networks_in_a_bucket_one_must_be_chosen(case, bucket):
    network, other = case.held["network"], Network(1, "other")
    Bucket(bucket, network).put(dict(Archive(case.home.archive, network).scan()))
    Bucket(bucket, other.id).put({other.id: other.charter.raw})
    case.node.environment |= s3_settings(bucket)
    lose_the_home(case)
    refused = case.node.cli("recover", "--from", "s3")
    assert (refused.returncode, "--network" in refused.stderr) == (1, True)
    status, report = recover(case, "s3", flags=["--network", network])
    assert (status, report["restored"]) == (0, case.held["records"])


@pytest.mark.long
def test_the_git_token_goes_only_to_the_configured_remote(case):
    with git_server(case.home.archive) as url:
        case.node.environment["CLAWNODE_STORAGE__GIT__TOKEN"] = TOKEN
        for remote, status in ((f"{url}.other", 1), (url, 0)):
            case.node.environment["CLAWNODE_STORAGE__GIT__REMOTE"] = remote
            lose_the_home(case)
            assert case.node.cli("recover", "--from", url).returncode == status


@pytest.mark.long
def test_without_its_key_a_node_is_a_mirror_whose_agents_cannot_revise_their_papers(case):
    assert recover(case, case.folder / "records.clawnode")[0] == 0
    node = case.node.up()
    token = node.in_process("agent", "add", "ada", "--json")[0]["token"]
    revised = node.http("POST", f"/v1/papers/{case.paper['id']}/revise", {"content": "# T\n"}, token=token)
    assert (node.status()["role"], revised.status) == ("mirror", 403)


@pytest.mark.long
def test_scrub_exits_1_while_a_fault_is_left_or_a_tier_is_unchecked(case, minio):
    node = case.node
    flip_in_file(node.home.store, case.paper["id"])
    assert [node.answer("scrub", *flags)[0] for flags in ([], ["--repair"], [])] == [1, 0, 0]
    plain, node.environment = node.environment, node.environment | s3_settings(Location("absent", minio))
    status, report = node.answer("scrub")
    assert (status, report["found"], list(report["unchecked"])) == (1, 0, ["s3"])

    node.environment = plain
    flip_in_file(node.home.store, case.paper["id"])
    shutil.rmtree(node.home.archive)
    # Its peer is up, and has the paper.
    assert node.answer("scrub", "--repair")[0] == 1


@pytest.mark.long
def test_a_paper_with_no_intact_copy_gives_503_and_never_its_damaged_text(daemons):
    node = daemons.new(**NO_SANDBOX).up()
    paper_id = node.await_status("papers", node.publish(paper_text(1)), "canonical")["id"]
    node.stop()
    flip_in_file(node.home.store, paper_id)
    shutil.rmtree(node.home.archive, ignore_errors=True)
    node.up()
    assert [node.http("GET", f"/v1/{route}/{paper_id}").status for route in ("papers", "records")] == [
        503
    ] * 2


@pytest.mark.long
def test_a_remote_that_has_more_is_recovered_from_and_then_written_to_again(daemons, tmp_path):
    remote = bare_repository(tmp_path / "remote.git")
    node = daemons.new(CLAWNODE_STORAGE__GIT__REMOTE=str(remote), **NO_SANDBOX).up()
    assert node.cli("export", tmp_path / "early").returncode == 0
    first = node.await_status("papers", node.publish(paper_text(1)), "canonical")
    network = await_rest([node])[0]["network"]
    node.stop()
    for part in (node.home.store, node.home.archive):
        shutil.rmtree(part, ignore_errors=True)
    assert node.answer("recover", "--from", tmp_path / "early")[0] == 0
    node.up()
    wait_until(lambda: "records or blocks that this node lacks" in node.cli("status").stdout, "the cause")
    node.stop()
    assert node.answer("recover", "--from", remote)[0] == 0
    second = node.up().publish(paper_text(2), "?wait=tiers")
    assert node.get(f"/v1/papers/{first['id']}") == first
    assert all(map(Archive(remote, network).get, (first["id"], second)))


@pytest.mark.long
def test_a_quorum_that_was_lost_is_back_once_the_validator_has_recovered_and_synced(daemons, tmp_path):
    kept, lost = start_connected(daemons.testnet(2, CLAWNODE_PASSPHRASE="a passphrase", **NO_SANDBOX))
    lost.await_status("papers", kept.publish(paper_text(1)), "canonical")
    assert lost.cli("key", "export", tmp_path / "key").returncode == 0
    lost.stop()
    shutil.rmtree(lost.home.path)
    waiting = kept.publish(paper_text(2))
    assert lost.answer("recover", "--key", tmp_path / "key", "--from", kept.cli("invite").stdout)[0] == 0
    kept.stop()
    lost.up()
    wait_until(lambda: f"until it has synced with {kept.key.did}" in lost.cli("status").stdout, "the cause")
    kept.up().await_status("papers", waiting, "canonical")


@pytest.mark.long
def test_a_recovered_validator_does_not_vote_until_its_ledger_has_the_pinned_charter(daemons, tmp_path):
    node = daemons.new(**NO_SANDBOX).up()
    assert node.cli("export", tmp_path / "early").returncode == 0
    motion = node.post("/v1/motions", {"policy": {"min_words": 200}}).json["id"]
    node.post(f"/v1/motions/{motion}/answer", {"verdict": "accept"})
    charter = node.await_status("motions", motion, "carried")["amend"]
    wait_until(lambda: charter in node.home.network.read_text(), "the pin to move")
    assert (fresh := daemons.new("fresh")).answer("recover", "--from", node.cli("invite").stdout)[0] == 0
    assert json.loads(fresh.home.network.read_text())["charter"] == charter
    node.stop()
    for part in (node.home.store, node.home.archive):
        shutil.rmtree(part, ignore_errors=True)
    node.cli("recover", "--from", tmp_path / "early")
    node.up().await_status("papers", node.publish(paper_text(1)), "promoted")
    ledger = node.status()["ledger"]
    assert ("pinned charter" in ledger["holding"], ledger["height"]) == (True, 0)


@pytest.mark.parametrize(
    "text", re.findall(r"```toml\n(.*?)```", (ROOT / "docs/recovery.md").read_text(), re.S)
)
def test_the_documented_settings_are_understood(daemons, text):
    (home := daemons.new().home).path.mkdir()
    home.config.write_text(text)
    storage = load_settings(home).storage
    assert storage.s3.location or storage.git.as_remote
