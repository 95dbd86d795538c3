"""`program run` on one real daemon, whose network has promoted nothing."""

import pytest

from tests.support.damage import readable_in
from tests.support.repairs import RIDGE, Agent, add_task

HOUSES = "area,age,price\n" + "".join(
    f"{40 + 37 * n % 160},{1 + n * 7 % 50},{3 * (40 + 37 * n % 160) - 2 * (1 + n * 7 % 50)}\n"
    for n in range(60)
)


@pytest.fixture(scope="module")
def node(shared_daemons, embedded):
    return shared_daemons.new().up()


@pytest.fixture
def run(node, tmp_path):
    (file := tmp_path / "houses.csv").write_text(HOUSES + "123.25,10,\n")

    def run(*flags, family="regression", out="out.csv", **options):
        arguments = [file, "--family", family, "--column", "price", "--out", tmp_path / out]
        return node.in_process("program", "run", *arguments, *flags, **options)

    return run


def test_a_repair_answers_for_its_own_agent_alone(node, run, tmp_path):
    token = node.in_process("agent", "add", "ada", "--json")[0]["token"]
    add_task(node, "houses", HOUSES, family="prices", like="regression", column="price")
    agent = Agent(node, "houses", token)
    agent.replay()
    agent.act(RIDGE)
    assert agent.replay()["passed"]
    (result,) = run("--token", token, "--json", family="prices")
    assert result["answered_by"] == f"canvas {agent.id}"
    assert float((tmp_path / "out.csv").read_text().split(",")[-1]) == pytest.approx(349.75, rel=0.02)
    assert "The baseline predicted 1 value of price" in run(family="prices")
    assert run("--token", token, "--no-canvases", "--json", family="prices")[0]["answered_by"] == "baseline"
    assert "is of the family prices" in run("--canvas", agent.id, status=1)
    assert not any(b"123.25" in one.read_bytes() for one in node.home.path.rglob("*") if one.is_file())
    assert b"123.25" not in readable_in(node.home.store)


def test_a_run_that_cannot_be_done_loses_nothing(node, run, tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "houses.csv")
    (tmp_path / "out.csv").write_text("earlier")
    assert "is the input file" in run(out="link.csv", status=1)
    assert "cannot be written" in run(out="absent/out.csv", status=1)
    assert "The families are: " in run(family="regresion", status=1)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert (
        node.http("POST", "/v1/program/run", "--b--", content_type="multipart/form-data; boundary=b").status
        == 401
    )
