"""What an earlier version stored opens, whole, in this one."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.formats.make import PASSPHRASE
from tests.support.daemons import NO_SANDBOX
from tests.support.samples import paper_text


def within(now, then):
    """What was reported then is reported now. A later version may report more."""
    if isinstance(then, dict):
        return {name: within(now.get(name), value) for name, value in then.items()}
    if isinstance(then, list):
        return [within(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.fixture(params=[1])
def expected(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as tar:
        # Debian 12's Python has no filters.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.parametrize("part", ["store", "archive", "export"])
def test_a_home_opens_from_each_of_its_parts(expected, daemons, tmp_path, part):
    node = daemons.new("new" if part == "export" else "home", **PASSPHRASE, **NO_SANDBOX)
    if part == "store":
        assert node.answer("scrub")[0] == 0
        shutil.rmtree(node.home.archive)
    elif part == "archive":
        shutil.rmtree(node.home.store)
    else:
        assert node.answer("recover", "--key", tmp_path / "key", "--from", tmp_path / "export")[0] == 0
    assert within(node.up().everything(), expected["held"]) == expected["held"]
    for path, then in expected["local"].items() if part != "export" else ():
        assert within(node.http("GET", path, token=expected["token"]).json, then) == then
    assert node.key.did == expected["did"]
    assert node.http("GET", f"/v1/papers/{expected['blocked']}").status == 451
    reply = node.http("POST", "/v1/papers", {"content": paper_text("later")}, token=expected["token"])
    node.await_status("papers", reply.json["id"], "canonical")


def test_a_proof_still_holds(expected, daemons, tmp_path):
    code, proved = daemons.new().answer(
        "proof", "verify", tmp_path / "proof", "--network", expected["held"]["network"]
    )
    assert (code, proved["kind"], proved["status"]) == (0, "update", "promoted")
