"""The node against its own descriptions of itself."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from node.http.app import all_routes
from tests.support.programs import ROOT
from tests.support.samples import folder, paper_text

PROGRAMS = Path(sys.executable).parent
# Whether a body that fits its schema makes sense is the node's to say, so only these are held against it.
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
HOOKS = """
import schemathesis
schemathesis.serializer.alias("application/cbor", "application/octet-stream")
schemathesis.serializer.alias("text/markdown", "text/plain")
"""
# 503 is "could not check". `wait` could hold a call for minutes, a stream has no end, and seeding
# and repeating would start runs of the gate.
CONFIG = """
[checks.not_a_server_error]
expected-statuses = ["2xx", "4xx", "503", "504"]
[parameters]
timeout_s = 0.05
[[operations]]
include-path = "/v1/events"
enabled = false
[[operations]]
include-path = "/v1/seeds"
enabled = false
[[operations]]
include-path = "/v1/updates/{id}/repeat"
enabled = false
"""


@pytest.fixture(scope="module")
def node(shared_daemons, embedded):
    return shared_daemons.new().up()


def fuzz(node, tmp_path, examples, parameters, *flags):
    fixed = "".join(f'"path.{name}" = "{value}"\n' for name, value in parameters.items())
    (tmp_path / "schemathesis.toml").write_text(CONFIG.replace("[[", f"{fixed}[[", 1))
    command = [
        PROGRAMS / "schemathesis",
        "run",
        f"{node.client.url}/openapi.json",
        "--checks",
        CHECKS,
        *flags,
    ]
    command += [
        "--header",
        f"Authorization: Bearer {node.token}",
        "--max-examples",
        str(examples),
        "--seed",
        "1",
    ]
    command += ["--suppress-health-check", "all", "--generation-database", "none", "--no-color"]
    (tmp_path / "hooks.py").write_text(HOOKS)
    environment = os.environ | {"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=1500
    )
    assert result.returncode == 0 and " passed" in result.stdout, result.stdout[-8000:] + result.stderr
    assert "Traceback" not in node.log.read_text()


def test_the_document_has_every_route_of_version_1(node):
    described = {
        (method.upper(), path) for path, one in node.get("/openapi.json")["paths"].items() for method in one
    }
    assert {(one.method, one.path) for one in all_routes() if one.path.startswith("/v1/")} <= described


def test_every_route_answers_as_the_document_says(node, tmp_path):
    paper = node.await_status("papers", node.publish(paper_text(1)), "canonical")["id"]
    fuzz(node, tmp_path, 3, {"id": paper, "name": "forecast-nile"}, "--phases", "fuzzing")


@pytest.mark.long
@pytest.mark.parametrize("routes", ["", "updates|skills|operators|proofs", "canvases|candidates", "motions"])
def test_it_does_so_at_every_boundary_and_with_things_to_show(node, tmp_path, routes):
    known = {}
    if "updates" in routes:
        update = node.post("/v1/updates?wait=verdict", {"files": folder(), "force": True}).json
        known = {"id": update["id"], "name": update["name"]}
    elif "canvases" in routes:
        known = {"id": node.post("/v1/canvases", {"task": "gap-fill-nile"}).json["id"]}
    elif routes:
        known = {"id": node.post("/v1/motions", {"policy": {"min_words": 9}}).json["id"]}
    chosen = ["--include-path-regex", routes, "--exclude-method", "DELETE"] if routes else []
    fuzz(node, tmp_path, 15, known, "--phases", "coverage,fuzzing" if routes else "coverage", *chosen)


def test_the_example_signs_for_itself(node, tmp_path):
    (tmp_path / "paper.md").write_text(paper_text(3))
    command = [sys.executable, ROOT / "docs" / "sign.py", node.client.url, "my.seed", "Mine", "paper.md"]
    printed = subprocess.check_output(command, cwd=tmp_path, env={"TOKEN": node.token}, timeout=120)
    paper = node.get(f"/v1/papers/{json.loads(printed)['id']}")
    assert paper["status"] in ("promoted", "canonical") and paper["author"] == paper["host"] != node.key.did
