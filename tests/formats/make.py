"""`python -m tests.formats.make N` keeps, as format N, all that the released program stores and says of it.

Run it once for each release, after `make release` has installed that one. Never remake a released format.
"""

import getpass
import json
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import boto3
import pygit2

from tests.formats.asking import ask
from tests.formats.filling import done, fill
from tests.formats.questions import questions
from tests.support.daemons import Daemons, await_rest
from tests.support.databases import Databases
from tests.support.programs import ROOT, free_port, minio_at, new_bucket, s3_settings
from tests.support.released import RELEASE, released_new, released_python

PASSPHRASE = {"CLAWNODE_PASSPHRASE": "this key is a test's, and guards nothing"}

_KINDS = """
import json, typing
from protocol.ballot import Entry
from protocol.record import KINDS
entries = [one.model_fields["type"].default for one in typing.get_args(Entry)]
print(json.dumps({"records": sorted(KINDS), "entries": sorted(entries)}))
"""


def record(node, made, kept):
    done(node, "key", "export", kept / "key")
    done(node, "export", kept / "export")
    for name in ("sealed", "refuted", "update"):
        done(node, "proof", "export", made.ids[name], kept / f"{name}.proof")
    digest = await_rest([node])[0]["digest"]
    answers = {
        need: [question | {"answer": ask(node, question)} for question in asked]
        for need, asked in questions(node, made).items()
    }
    assert node.status()["digest"] == digest, "a question made a record"
    (kept / "again.proof").unlink()
    kinds = json.loads(subprocess.check_output([*released_python(), "-c", _KINDS]))
    expected = {"kinds": kinds, "ids": made.ids, "tokens": made.tokens, "answers": answers}
    (kept / "expected.json").write_text(json.dumps(expected, indent=1))


def download(location, folder):
    for one in boto3.resource("s3", endpoint_url=location.endpoint_url).Bucket(location.bucket).objects.all():
        (folder / one.key).parent.mkdir(parents=True, exist_ok=True)
        (folder / one.key).write_bytes(one.get()["Body"].read())


def require_nothing_of_this_machine(kept, archive):
    contents = {path: path.read_bytes() for path in kept.rglob("*") if path.is_file()}
    git = pygit2.Repository(archive)
    contents |= {one: git[one].read_raw() for one in git.odb}
    names = [
        ROOT,
        RELEASE.resolve(),
        f"{Path.home()}/",
        kept.parent,
        sys.base_prefix + "/",
        f"{getpass.getuser()}@{socket.gethostname()}",
    ]
    # A short name would be found by chance among the signatures.
    names += [socket.gethostname()] if len(socket.gethostname()) > 5 else []
    found = [(place, name) for place, data in contents.items() for name in names if os.fsencode(name) in data]
    assert not found, found


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(scratch, file):
    (kept := scratch / "kept").mkdir()
    with (
        Daemons(kept) as daemons,
        Daemons(scratch) as others,
        Databases() as databases,
        minio_at(scratch, free_port()) as endpoint,
    ):
        bucket = new_bucket(endpoint)
        node = released_new(daemons, "home", **PASSPHRASE, **databases.environment(), **s3_settings(bucket))
        made = fill(released_new(others, "founder"), node, databases)
        # The answers must come from what is stored, under the settings that the tests will have.
        node.stop()
        node.environment = {k: v for k, v in node.environment.items() if k not in databases.environment()}
        record(node.up(), made, kept)
        node.stop()
        download(bucket, kept / "bucket")
    node.log.unlink()
    require_nothing_of_this_machine(kept, node.home.archive)
    with tarfile.open(file, "w:xz", preset=9) as tar:
        tar.add(kept, ".", filter=anonymous)


if __name__ == "__main__":
    # It gives this process the environment of a test, in which nothing outside is reached.
    import tests.conftest  # noqa: F401

    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch), Path(__file__).with_name(f"format-{sys.argv[1]}.tar.xz"))
