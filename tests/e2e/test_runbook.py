"""Runs the commands of docs/recovery.md, each after causing its symptom."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cli.demo.process import wait_until
from node.config import load_settings
from storage.archive import Archive
from storage.bucket import Bucket
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import DAMAGES, flipped, rewrite
from tests.support.git_server import bare_repository
from tests.support.programs import ROOT, new_bucket, s3_settings
from tests.support.samples import paper_text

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
    variables = {"ARCHIVE_URL": f"file://{folder}/remote.git", "INVITE": peer.cli("invite").stdout.strip()}
    variables |= {"ID": paper["id"], "DID": paper["author"], "NETWORK": node.status()["network"]}
    found = SimpleNamespace(
        home=node.home, held=node.everything(), paper=paper, token=token, variables=variables
    )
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
    text = case.paper["content"].encode()
    rewrite(case.node.home.store / "data.mdb", lambda data: data.replace(text, flipped(text)))
    shutil.rmtree(case.node.home.archive)
    case.node.up()


def flip_a_bit_in_a_view(case):
    rewrite(
        case.node.home.store / "data.mdb",
        lambda data: data.replace(b'"title":"Paper 1"', b'"title":"Paper 0"'),
    )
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
    node.stop()
    # Alone, so that no peer can make up for the remedy.
    node.home.network.unlink()
    assert node.up().everything() == case.held
    again = node.http("POST", "/v1/papers", {"content": case.paper["content"]}, token=case.token)
    assert (again.status, again.json["id"], node.status()["role"]) == (200, case.paper["id"], "validator")


@pytest.mark.parametrize("heading", OTHERS)
def test_the_commands_say_what_the_runbook_promises(case, heading):
    if "tier" in heading:
        case.node.up()
    assert re.search(OTHERS[heading], follow(heading, case.node, case.folder, **case.variables), re.DOTALL)


@pytest.mark.parametrize(
    "text", re.findall(r"```toml\n(.*?)```", (ROOT / "docs/storage.md").read_text(), re.S)
)
def test_the_documented_settings_are_understood(daemons, text):
    (home := daemons.new().home).path.mkdir()
    home.config.write_text(text)
    storage = load_settings(home).storage
    assert storage.s3.location or storage.git.as_remote
