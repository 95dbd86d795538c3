"""Each fault that doctor looks for is made for real, and found."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from functools import partial

import pytest

from cli.admin.doctor import fetch_status
from cli.demo.process import wait_until
from node.base.home import Home
from node.base.home_files import write_network
from node.health.doctor.checks import run_checks
from node.store import reindex
from storage.local import Batch, Local
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import flipped, rewrite
from tests.support.git_server import bare_repository
from tests.support.model import Fault, ScriptedModel
from tests.support.programs import free_port, s3_settings
from tests.support.samples import Network, paper_text
from verify.paper.scores import DIMENSIONS
from verify.sandbox import backends

ANY_PORTS = {"CLAWNODE_HTTP__PORT": "0", "CLAWNODE_P2P__PORT": "0"}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(scope="module")
def stopped(shared_daemons):
    node = shared_daemons.new(**NO_SANDBOX).up()
    node.publish(paper_text(1), "?wait=tiers")
    assert node.stop() == 0
    return node


@pytest.fixture
def home(stopped, tmp_path):
    return Home(shutil.copytree(stopped.home.path, tmp_path / "home"))


@pytest.fixture
def doctor(monkeypatch):
    def findings(home, **environment):
        # Another test may have had a Docker engine.
        backends.tested_backend.cache_clear()
        for name, value in (ANY_PORTS | NO_SANDBOX | environment).items():
            monkeypatch.setenv(name, value)
        found = {name: vars(finding) for name, finding in run_checks(home, partial(fetch_status, home))}
        assert all(one["remedy"] for one in found.values() if one["verdict"] != "ok"), found
        assert "the check itself broke" not in str(found)
        return found

    return findings


def having(verdict, findings):
    return {name for name, finding in findings.items() if finding["verdict"] == verdict}


def codes(findings):
    return {one["finding"].code for one in findings.values() if one["finding"]}


def contents(home):
    return {
        path: (path.stat().st_mtime_ns, path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in (home.path, *home.path.rglob("*"))
    }


def test_a_home_that_does_not_exist_is_neither_faulted_nor_made(doctor, tmp_path):
    found = doctor(Home(tmp_path / "new"))
    assert having("ok", found) - {"disk"} == {"settings", "http", "p2p", "quota"}
    assert not having("failed", found) and not (tmp_path / "new").exists()


def test_a_stopped_node_is_examined_and_left_as_it_was(doctor, home, embedded):
    before = contents(home)
    found = doctor(home, CLAWNODE_SANDBOX__BACKEND="embedded")
    assert having("unchecked", found) == {"daemon", "peers", "charter", "quorum", "ledger"}
    assert having("ok", found) >= {"key", "secrets", "owner", "network", "store", "git", "sandbox"}
    assert codes(found) - {"disk-low"} == {"not-answering", "no-key-backup", "no-copy-elsewhere"}
    assert contents(home) == before


def test_indexes_of_another_version_are_not_read(doctor, home):
    with contextlib.closing(Local(home.store)) as local:
        with local.read() as txn:
            reindex.mark_stale(batch := Batch(txn))
        local.commit(batch)
    assert having("unchecked", doctor(home)) >= {"copies", "ledger"}


def a_pack(home):
    return next(home.archive.glob("objects/pack/*.idx"))


def give_the_store_away(home):
    os.chown(home.store / "data.mdb", 65534, 65534)


def put_a_token_in_open_settings(home):
    home.config.write_text(f'[storage.git]\nremote = "{home.archive}"\ntoken = "hunter2"\n')
    home.config.chmod(0o644)


FAULTS = [
    pytest.param("settings", lambda home: home.config.write_text("[http]\nprot = 1\n"), id="a wrong setting"),
    pytest.param("key", lambda home: home.key.unlink(), id="a lost key"),
    pytest.param("key", lambda home: home.key.write_text("abc"), id="a damaged key"),
    pytest.param("secrets", lambda home: home.key.chmod(0o640), id="an open key"),
    pytest.param("secrets", put_a_token_in_open_settings, id="an open token"),
    pytest.param("owner", give_the_store_away, id="another's store", marks=as_root),
    pytest.param("network", lambda home: home.network.write_text("{"), id="a damaged network.json"),
    pytest.param("network", lambda home: write_network(home, Network().id), id="another network"),
    pytest.param(
        "store", lambda home: (home.store / "data.mdb").write_bytes(b"x" * 9999), id="a damaged store"
    ),
    pytest.param("git", lambda home: rewrite(a_pack(home), flipped), id="a damaged archive"),
]


@pytest.mark.parametrize(("check", "cause"), FAULTS)
def test_a_fault_fails_its_own_check_and_no_other(doctor, home, check, cause):
    cause(home)
    before, found = contents(home), doctor(home)
    assert having("failed", found) == {check}
    assert "hunter2" not in str(found) and contents(home) == before


@as_root
def test_anothers_archive_is_not_called_damaged(doctor, home):
    subprocess.run(["chown", "-R", "65534", home.path], check=True)
    found = doctor(home)
    assert found["git"]["verdict"] == "unchecked" and not having("failed", found)


def test_the_remedy_for_an_open_key_can_be_pasted(doctor, home, tmp_path):
    home = Home(home.path.rename(tmp_path / "it's; mine"))
    home.key.chmod(0o644)
    subprocess.run(doctor(home)["secrets"]["remedy"].split("`")[1], shell=True, check=True, cwd=tmp_path)
    assert doctor(home)["secrets"]["verdict"] == "ok"


def test_a_port_in_use_a_used_up_quota_and_a_missing_sandbox(doctor, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        found = doctor(
            home,
            CLAWNODE_P2P__PORT=str(taken.getsockname()[1]),
            CLAWNODE_STORAGE__QUOTA_MB="1",
            CLAWNODE_SANDBOX__BACKEND="docker",
        )
    assert having("failed", found) == {"p2p", "quota", "sandbox"}
    assert codes(found) >= {"quota-full", "no-sandbox"}


def test_packages_without_bytecode_are_a_warning(doctor, home, embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert "sandbox" in having("warning", doctor(home))


def test_a_home_that_cannot_be_made(doctor, tmp_path):
    (tmp_path / "file").touch()
    assert having("failed", doctor(Home(tmp_path / "file" / "home"))) == {"disk"}


def test_a_bucket_is_asked(doctor, home, bucket):
    settings = s3_settings(bucket)
    assert doctor(home, **settings)["s3"]["verdict"] == "ok"
    found = doctor(home, **settings | {"CLAWNODE_STORAGE__S3__BUCKET": "no-such-bucket"})
    assert having("failed", found) == {"s3"} and "NoSuchBucket" in found["s3"]["detail"]


def test_a_remote_is_asked(doctor, home, tmp_path):
    for remote, verdict, code in (
        (shutil.copytree(home.archive, tmp_path / "level.git"), "ok", "copy-on-same-disk"),
        (bare_repository(tmp_path / "empty.git"), "warning", "no-copy-elsewhere"),
        (f"http://127.0.0.1:{free_port()}/archive.git", "failed", "no-copy-elsewhere"),
    ):
        found = doctor(home, CLAWNODE_STORAGE__GIT__REMOTE=str(remote))
        assert (found["remote"]["verdict"], found["copies"]["finding"].code) == (verdict, code)


def test_a_daemon_that_holds_the_lock_and_does_not_answer(doctor, home):
    with home.locked():
        assert doctor(home)["daemon"]["verdict"] == "unchecked"
        home.daemon.write_text(
            json.dumps({"http": f"http://127.0.0.1:{free_port()}", "http_host": "127.0.0.1"})
        )
        found = doctor(home)
    assert having("failed", found) == {"daemon"} and having("unchecked", found) >= {"store", "git", "peers"}
    # What a killed daemon leaves behind is no daemon.
    assert doctor(home)["daemon"]["detail"] == "the node does not answer: the node is not running"


def test_a_daemon_that_accepts_a_connection_and_hangs(doctor, home, monkeypatch):
    monkeypatch.setattr("cli.admin.doctor.STATUS_TIMEOUT_S", 0.05)
    with home.locked(), socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        home.daemon.write_text(json.dumps({"http": url, "http_host": "127.0.0.1"}))
        found = doctor(home)
    assert having("failed", found) == {"daemon"} and "timed out" in found["daemon"]["detail"]


@pytest.mark.long
def test_running_nodes_account_for_their_peers_and_tiers(doctor, daemons, tmp_path):
    first, second = daemons.testnet(2, **NO_SANDBOX)
    second.environment["CLAWNODE_STORAGE__GIT__REMOTE"] = str(tmp_path / "gone.git")
    start_connected([first, second])
    await_rest([first])
    wait_until(lambda: "no such folder" in (second.status()["tiers"]["remote"]["trouble"] or ""), "a failure")
    wait_until(lambda: not re.search("quorum|votes-held", first.in_process("status")), "the quorum")

    status, answer = first.answer("doctor")
    found = {one["check"]: one for one in answer["findings"]}
    assert status == 0 and not having("unchecked", found), found
    assert having("ok", found) >= {"daemon", "http", "p2p", "git", "peers", "charter", "quorum", "ledger"}
    assert doctor(second.home)["remote"]["verdict"] == "failed"

    second.stop()
    wait_until(lambda: not first.status()["sync"], "the peer to go")
    result = first.cli("doctor")
    failures = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert (result.returncode, failures) == (1, ["peers", "quorum"])
    assert second.key.did in result.stdout and ", 2 failed, 0 not checked." in result.stdout


def test_the_model_and_each_judge_are_asked_and_a_refusal_comes_with_its_remedy(home, doctor):
    with ScriptedModel() as model:
        judge = {name.replace("MODEL", "JUDGES__OWN"): value for name, value in model.environment.items()}
        model.script = [dict.fromkeys(DIMENSIONS, 1), {"sum": 5}]
        assert {"judges", "model"} <= having("ok", doctor(home, **model.environment, **judge))
        model.script = [Fault(404, "No such model"), Fault(400, "`temperature` is deprecated")]
        found = doctor(home)
    assert "No such model" in found["judges"]["detail"] and "own: Check `name`" in found["judges"]["remedy"]
    assert "is deprecated" in found["model"]["detail"] and "remove the setting" in found["model"]["remedy"]
