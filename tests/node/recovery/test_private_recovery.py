"""A node that has used every feature that keeps state is killed, loses its home, and is recovered."""

import base64
import json
import shutil
import signal
import subprocess
import tarfile
from types import SimpleNamespace

import boto3
import pytest

from cli.demo.process import wait_until
from node.base.home import Home
from node.recovery.key_backup import decrypt
from tests.formats.asking import ask
from tests.formats.filling import clearance
from tests.formats.make import PASSPHRASE
from tests.formats.test_formats import FORMATS
from tests.support.daemons import NO_SANDBOX, await_rest, start_connected
from tests.support.damage import rewrite
from tests.support.git_server import bare_repository, everything_in
from tests.support.programs import missing, new_bucket, program, s3_settings
from tests.support.repairs import SEASONS, Agent, add_task, sunshine
from tests.support.samples import key, paper_text

SETTINGS = PASSPHRASE | NO_SANDBOX
SKILL = "---\nname: canary-skill\ndescription: Counts the canaries.\n---\n\nCount them twice.\n"


def status_with(node, token):
    return node.http("GET", "/v1/canvases", token=token).status


def new_token(node, name):
    return node.in_process("agent", "add", name, "--json")[0]["token"]


def kill(node):
    node.process.send_signal(signal.SIGKILL)
    node.process.wait()


def recover(node, backup, *sources):
    given = [part for one in sources for part in ("--from", one)]
    status, report = node.answer("recover", "--key", backup, *given)
    assert status == 0, report
    return report["private"]


@pytest.fixture(scope="module")
def lost(shared_daemons, minio, embedded):
    """The last release's home, which has one of everything, and then what today's features add.

    The key backup comes first, so that all of those are only in the private backup.
    """
    folder, bucket = shared_daemons.folder, new_bucket(minio)
    with tarfile.open(FORMATS[-1]) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    kept = json.loads((folder / "expected.json").read_text())
    remote = bare_repository(folder / "remote.git")
    tiers = s3_settings(bucket) | {"CLAWNODE_STORAGE__GIT__REMOTE": str(remote)}
    node = shared_daemons.new("home", **PASSPHRASE, **tiers).up()
    assert node.cli("key", "export", folder / "today.key").returncode == 0

    tokens = kept["tokens"] | {name: new_token(node, name) for name in ("canary-agent", "canary-revoked")}
    for name in ("canary-revoked", "claw"):
        assert node.in_process("agent", "revoke", name, "--json")[0]["pending"] == {}
    added = add_task(node, "canary-task", sunshine(1), family="forecast", period=12, objective="canary aim")
    assert sorted(added.backed_up_to) == ["git", "remote", "s3"]
    canvas = Agent(node, "canary-task", tokens["canary-agent"])
    canvas.act(SEASONS)
    (skill := folder / "canary-skill").mkdir()
    (skill / "SKILL.md").write_text(SKILL)
    node.in_process("skill", "import", skill)
    assert node.http("POST", "/quick-join", {"agentId": "canary-guest"}).status == 200
    cleared = clearance(node, tokens["bo"])
    node.in_process("block", "--author", key("a later spammer").did)
    (node.home.personas / "writer.md").write_text("You are the canary persona.\n")
    node.home.config.write_text(
        node.home.config.read_text().replace("node.example.org", "canary.example.org")
    )
    node.stop()
    node.up()

    needs = ("records", "keys", "store", "files")
    # A retry's reply is not kept, and these would publish if their tokens had lost their keys.
    questions = [one for need in needs for one in kept["answers"][need] if "Idempotency" not in str(one)]
    questions += [
        {"http": ["GET", path], "options": {"token": token}}
        for path in ("/v1/imported-skills", f"/v1/canvases/{canvas.id}", "/v1/tasks")
        for token in tokens.values()
    ]
    questions += [{"http": ["GET", "/v1/charter"], "options": {"headers": {"Host": "canary.example.org"}}}]
    # These tell of the tiers and the running process.
    passing = ["backed_up_to", "health", "holders"]
    questions = [one | {"omit": [*one.get("omit", ()), *passing]} for one in questions]
    answers = [ask(node, one) for one in questions]
    await_rest([node])
    assert node.cli("export", folder / "today.export").returncode == 0
    kill(node)
    shutil.move(node.home.path, folder / "dead")
    return SimpleNamespace(**locals())


@pytest.mark.parametrize(
    "source",
    ["remote", pytest.param("s3", marks=pytest.mark.long), pytest.param("export", marks=pytest.mark.long)],
)
def test_everything_answers_as_before(lost, daemons, source):
    given = {"remote": f"file://{lost.remote}", "s3": "s3", "export": lost.folder / "today.export"}[source]
    node = daemons.new("home", **SETTINGS)
    plain, node.environment = (
        node.environment,
        node.environment | (s3_settings(lost.bucket) if source == "s3" else {}),
    )
    report = recover(node, lost.folder / "today.key", given)
    assert (report["not_restored"], report["tokens_waiting"], report["set_aside"]) == ({}, [], [])
    node.environment = plain
    node.up()
    for question, answer in zip(lost.questions, lost.answers, strict=True):
        assert ask(node, question) == answer, question.get("http") or question.get("command")
    asked = ("canary-agent", "canary-revoked", "claw")
    assert [status_with(node, lost.tokens[name]) for name in asked] == [200, 401, 401]
    paper = {"content": paper_text("cleared", 300), "clearance": lost.cleared}
    assert node.http("POST", "/v1/papers", paper, token=lost.tokens["bo"]).status == 201
    dead = Home(lost.folder / "dead")
    for folder in (dead.tasks, dead.canvases, dead.skills, dead.personas, dead.mcp):
        files = [one for one in folder.rglob("*") if one.is_file() and one.suffix != ".lock"]
        assert files
        for file in files:
            assert (node.home.path / file.relative_to(dead.path)).read_bytes() == file.read_bytes()


def test_no_copy_shows_anything_private(lost):
    objects = (
        boto3.resource("s3", endpoint_url=lost.bucket.endpoint_url).Bucket(lost.bucket.bucket).objects.all()
    )
    export = (lost.folder / "today.export").read_bytes()
    copies = [
        everything_in(lost.remote) + subprocess.check_output([program("git"), "-C", lost.remote, "show-ref"]),
        b"".join(one.key.encode() + one.get()["Body"].read() for one in objects),
        export
        + b"".join(
            base64.b64decode(one.split()[3]) for one in export.splitlines() if one.startswith(b"private ")
        ),
    ]
    dead = Home(lost.folder / "dead")
    secrets = [
        "canary",
        "You have been edited",
        sunshine(1)[:40],
        lost.canvas.id,
        dead.operator_token.read_text().strip(),
    ]
    secrets += [file.name for file in (*dead.agents.iterdir(), *(dead.tasks / "chunks").iterdir())]
    for content in copies:
        assert b"clawnode-private 1" in content
        assert [one for one in secrets if one.encode() in content] == []
    subprocess.run([program("git"), "-C", lost.remote, "fsck", "--strict"], check=True, capture_output=True)


@pytest.mark.long
def test_an_old_home_on_a_read_only_mount_is_a_good_source(lost, daemons, tmp_path):
    old = Home(shutil.copytree(lost.folder / "dead", tmp_path / "old"))
    shutil.rmtree(old.archive)
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-ec",
        'mount --bind "$0" "$0"; mount -o remount,ro,bind "$0"; exec "$@"',
        old.path,
    ]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        missing("a mount namespace")
    node = daemons.new("home", **SETTINGS)
    command = node.command("recover", "--key", lost.folder / "today.key", "--from", old.store, "--json")
    result = subprocess.run([*mount, *command], env=node.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert json.loads(result.stdout)["private"]["not_restored"] == {}
    assert status_with(node.up(), lost.tokens["canary-agent"]) == 200
    assert node.in_process("memory", "search", "67", "--json")


@pytest.mark.long
def test_one_run_in_an_empty_home_stops_no_recovery_and_leaves_no_strangers_token(lost, daemons):
    node = daemons.new("home", **SETTINGS).up()
    squatter = node.http("POST", "/v1/agents", {"name": "canary-agent"}).json["token"]
    node.stop()
    shutil.copytree(node.home.path, (keyless := daemons.new("keyless", **SETTINGS)).home.path)
    assert keyless.answer("recover", "--from", lost.remote)[0] == 0
    assert recover(node, lost.folder / "today.key", lost.remote)["not_restored"] == {}
    assert [status_with(node.up(), squatter), status_with(node, lost.tokens["canary-agent"])] == [401, 200]


@pytest.fixture(scope="module")
def aged(shared_daemons):
    """After its export, a node blocked, added a task, revoked and published. Its mirror is up."""
    (folder := shared_daemons.folder / "aged").mkdir()
    node, mirror = shared_daemons.testnet(1, 1, **SETTINGS)
    remote = bare_repository(folder / "remote.git")
    node.environment["CLAWNODE_STORAGE__GIT__REMOTE"] = str(remote)
    start_connected([node, mirror])
    ada, eve = new_token(node, "ada"), new_token(node, "eve")
    blocked = node.await_status("papers", node.publish(paper_text("blocked")), "canonical")["id"]
    await_rest([node, mirror])
    node.in_process("export", folder / "old.export")
    assert node.cli("key", "export", folder / "old.key").returncode == 0
    node.in_process("block", blocked)
    add_task(node, "sun", sunshine(0), family="forecast")
    assert node.cli("key", "export", folder / "new.key").returncode == 0
    node.in_process("agent", "revoke", "eve")
    node.await_status("papers", node.publish(paper_text("later")), "canonical")
    await_rest([node, mirror])
    kill(node)
    invite = mirror.cli("invite").stdout.strip()
    return SimpleNamespace(**locals())


def test_from_peers_alone_tokens_wait_and_blocks_stay(aged, daemons):
    node = daemons.new(**SETTINGS)
    said = node.cli("recover", "--key", aged.folder / "new.key", "--from", aged.invite)
    assert said.returncode == 0
    assert all(word in said.stdout for word in ("Not restored", "tasks", "canvases", "agent confirm"))
    refusal = node.up().http("GET", "/v1/canvases", token=aged.eve)
    assert (refusal.status, "agent confirm" in refusal.json["detail"]) == (401, True)
    assert (status_with(node, node.token), node.http("GET", f"/v1/papers/{aged.blocked}").status) == (
        200,
        451,
    )
    assert "tokens-waiting" in str(node.status()["health"])
    assert "only on this disk" in node.in_process("agent", "revoke", "eve")
    assert node.in_process("agent", "confirm", "--json") == [{"confirmed": ["ada"]}]
    assert "tokens-waiting" not in str(node.status()["health"])
    assert [status_with(node, one) for one in (aged.ada, aged.eve)] == [200, 401]


@pytest.mark.long
@pytest.mark.parametrize(
    ("backup", "sign"), [("new.key", "the key backup knows"), ("old.key", "went on to sign")]
)
def test_an_old_export_is_found_out_until_a_newer_source_is_named(aged, daemons, backup, sign):
    node, peers = daemons.new(**SETTINGS), [aged.invite] * (backup == "old.key")
    report = recover(node, aged.folder / backup, aged.folder / "old.export", *peers)
    assert (report["tokens_waiting"], sign in str(report["not_restored"])) == (["ada", "eve"], True)
    newer = recover(node, aged.folder / backup, aged.folder / "old.export", aged.remote)
    assert (newer["tokens_waiting"], newer["not_restored"], newer["as_of"] > report["as_of"]) == (
        [],
        {},
        True,
    )
    assert [status_with(node.up(), aged.ada), status_with(node, aged.eve)] == [200, 401]
    assert node.http("GET", f"/v1/papers/{aged.blocked}").status == 451


@pytest.mark.long
def test_tokens_wait_once_a_peer_shows_that_the_export_was_old(aged, daemons):
    node = daemons.new(**SETTINGS)
    assert recover(node, aged.folder / "old.key", aged.folder / "old.export")["tokens_waiting"] == []
    node.up()
    wait_until(lambda: status_with(node, aged.eve) == 401, "the token to wait")


@pytest.mark.long
def test_the_configured_remote_is_asked_though_only_an_old_export_is_named(aged, daemons):
    node = daemons.new(**SETTINGS, CLAWNODE_STORAGE__GIT__REMOTE=str(aged.remote))
    report = recover(node, aged.folder / "old.key", aged.folder / "old.export")
    assert (report["not_restored"], "tasks" in report["restored"]) == ({}, True)
    assert [one["trust"] for one in node.in_process("agent", "list", "--json")] == ["trusted", "revoked"]


@pytest.mark.long
@pytest.mark.parametrize("is_named", [False, True])
def test_an_exports_tokens_wait_while_the_remote_cannot_be_read(aged, daemons, tmp_path, is_named):
    node = daemons.new(**SETTINGS, CLAWNODE_STORAGE__GIT__REMOTE=str(remote := tmp_path / "remote.git"))
    given = ["recover", "--key", aged.folder / "old.key", "--from", aged.folder / "old.export"]
    report = node.answer(*given, *["--from", remote] * is_named)[1]["private"]
    assert (report["tokens_waiting"], list(report["unasked"])) == (["ada", "eve"], [str(remote)])
    shutil.copytree(aged.remote, remote)
    assert node.answer(*given)[1]["private"]["tokens_waiting"] == []
    assert [one["trust"] for one in node.in_process("agent", "list", "--json")] == ["trusted", "revoked"]


@pytest.mark.long
def test_a_node_that_starts_without_its_state_keeps_the_remotes_and_obeys_its_revocations(
    aged, daemons, tmp_path
):
    remote, node = shutil.copytree(aged.remote, tmp_path / "remote.git"), daemons.new(**SETTINGS)
    recover(node, aged.folder / "old.key", aged.invite)
    node.in_process("agent", "confirm")
    node.environment["CLAWNODE_STORAGE__GIT__REMOTE"] = str(remote)
    node.in_process("block", aged.blocked)
    add_task(node.up(), "moon", sunshine(2), family="forecast")
    wait_until(lambda: "state-not-recovered" in str(node.status()["health"]), "the warning")
    assert status_with(node, aged.eve) == 401
    node.stop()
    assert node.answer("recover", "--from", remote)[0] == 0
    names = [one["name"] for one in node.up().in_process("task", "list", "--json")]
    assert names[:2] == ["moon", "sun"]
    listing = [program("git"), "-C", remote, "branch"]
    wait_until(lambda: len(subprocess.check_output(listing).splitlines()) == 2, "the covered branches to go")
    assert "state-not-recovered" not in str(node.status()["health"])


@pytest.mark.long
def test_a_revocation_says_which_tier_lacks_it_whether_or_not_the_node_runs(daemons, tmp_path):
    remote = bare_repository(tmp_path / "remote.git")
    node = daemons.new(**SETTINGS, CLAWNODE_STORAGE__GIT__REMOTE=str(remote)).up()
    for name in ("ada", "eve"):
        new_token(node, name)
    assert node.cli("key", "export", tmp_path / "key").returncode == 0
    await_rest([node])
    remote.rename(tmp_path / "away")
    said = node.cli("agent", "revoke", "ada")
    assert (said.returncode, "not yet in remote" in said.stderr) == (0, True)
    assert node.status()["tiers"]["remote"]["behind"]
    node.stop()
    (tmp_path / "away").rename(remote)
    assert node.answer("agent", "revoke", "eve")[1]["pending"] == {}
    recover(other := daemons.new("other", **SETTINGS), tmp_path / "key", remote)
    assert [one["trust"] for one in other.in_process("agent", "list", "--json")] == ["revoked"] * 2


@pytest.mark.long
def test_a_scrub_finds_and_mends_a_damaged_snapshot(daemons, bucket):
    node = daemons.new(**SETTINGS, **s3_settings(bucket)).up()
    await_rest([node])
    node.stop()
    for file in node.home.archive.glob("objects/??/*"):
        file.chmod(0o600)
        rewrite(file, lambda content: content[:-4])
    for one in boto3.resource("s3", endpoint_url=bucket.endpoint_url).Bucket(bucket.bucket).objects.all():
        if "/private/" in one.key and "head-" not in one.key:
            one.put(Body=b"junk")
    status, report = node.answer("scrub")
    assert (status, sorted(one["tier"] for one in report["findings"])) == (1, ["git", "s3"])
    for flags in (["--repair"], []):
        scrubbed = node.cli("scrub", *flags)
        assert scrubbed.returncode == 0, scrubbed.stdout + scrubbed.stderr


@pytest.mark.long
def test_the_key_is_saved_with_its_blocks_though_no_daemon_answers_in_a_busy_home(daemons, tmp_path):
    node, spammer = daemons.new(**SETTINGS).up(), key("a spammer").did
    node.in_process("block", "--author", spammer)
    node.stop()
    with node.home.locked():
        assert node.cli("key", "export", tmp_path / "key").returncode == 0
    backup = decrypt((tmp_path / "key").read_text(), PASSPHRASE["CLAWNODE_PASSPHRASE"])
    assert backup.blocked.authors == [spammer]
