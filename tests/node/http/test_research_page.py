"""The operator's research page and its routes: a real node and browser, and a scripted model."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from playwright.sync_api import expect

from cli.demo.process import wait_until
from node.access import sessions
from node.access.sessions import Sessions
from node.base.errors import Forbidden, TooMany
from node.base.home import Home
from node.base.home_files import init_home
from node.base.laboratory import opened
from node.base.runs import MAX_QUEUED, Job, Runs
from node.research.researcher import MAX_DEATHS, Researcher
from tests.cli.test_endpoints import sense
from tests.cli.test_research import GOAL, critique, design, extract, hypothesise
from tests.support.browser import Tab, chromium
from tests.support.daemons import NO_SANDBOX
from tests.support.endpoints import Groq
from tests.support.laboratory import Laboratory
from tests.support.library import SHADE, SOURCES, Library
from tests.support.model import Fault, ScriptedModel
from tests.support.programs import missing
from tests.support.world import serving
from verify.clients.sources.settings import SourcesSettings
from verify.clients.sources.sources import Sources

MARKUP = "</title><img src=x onerror=alert(1)> <script>alert(2)</script> [a](javascript:alert(3))"
ANSWERS = {
    "queries": lambda _: {"queries": ["ponds algae"]},
    "findings": extract,
    "hypotheses": hypothesise,
    "remarks": critique,
    "steps": lambda request: design(request) | {"materials": [MARKUP]},
}


class Held:
    """An answer that does not come until it is let go."""

    def __init__(self, answer):
        self.asked, self.released, self._answer = 0, threading.Event(), answer

    def __call__(self, request):
        self.asked += 1
        self.released.wait(120)
        return self._answer(request)


@pytest.fixture(scope="module")
def node(shared_daemons, served):
    public = {"CLAWNODE_PUBLIC__PORT": "0", "CLAWNODE_PUBLIC__HOST": "127.0.0.1"}
    node = shared_daemons.new(**served.environment(SOURCES), **public, **NO_SANDBOX).up()
    node.environment["CLAWNODE_HTTP__PORT"] = str(urlsplit(node.client.url).port)
    node.plain_config = node.home.config.read_text()
    return node


@pytest.fixture
def lab(node, served, tmp_path):
    Library(served)
    with ScriptedModel() as model:
        lab = Laboratory(node, tmp_path, model, ANSWERS)
        lab.home, lab.held = node.home, Held(hypothesise)
        yield lab
        lab.held.released.set()
        node.home.config.write_text(node.plain_config)
        if lab.process:
            lab.process.kill()
            lab.process.join()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def set_model(lab):
    settings = [f'{name.split("__")[1].lower()} = "{one}"' for name, one in lab.model.environment.items()]
    lab.home.config.write_text("\n".join([lab.node.plain_config, "[model]", *settings]))


def signed_in(browser, node):
    tab = Tab(browser, node.client.url)
    link = node.in_process("sign-in").splitlines()[0]
    tab.page.goto(link)
    expect(tab.page.get_by_role("link", name="Research", exact=True)).to_have_attribute(
        "aria-current", "page"
    )
    expect(tab.page.get_by_label("Goal")).to_be_visible()
    assert tab.page.url == f"{tab.site}/research"
    return tab, link


def read(node, path=""):
    reply = node.http("GET", f"/v1/research{path}", token=node.token)
    assert reply.status == 200, reply.body
    return reply.json


def reaching(node, run, state):
    return wait_until(
        lambda: (now := read(node, f"/{run}"))["state"] == state and now, f"{run} to be {state}"
    )


def pid_of(node, run):
    with opened(node.home) as database:
        return database.execute("SELECT pid FROM runs WHERE id = ?", [run]).fetchone()[0]


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_a_goal_becomes_a_report_in_the_browser_through_two_restarts(lab, node, browser):
    tab, _ = signed_in(browser, node)
    page, marks = tab.page, Held(critique)
    lab.answers |= {"hypotheses": lab.held, "remarks": marks}
    expect(page.locator("#notices")).to_contain_text("no model is set. Fill in [model]")
    assert not node.home.laboratory.exists()
    page.get_by_label("Goal").fill("?")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("say in a few words")
    tab.faults.clear()
    page.get_by_label("Goal").fill(goal := f"-{GOAL} {MARKUP}")
    page.get_by_label("Papers to read").fill("4")
    page.get_by_label("Published since").fill("2020-01-31")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#cause")).to_contain_text("no model is set")
    run = page.url.rpartition("/")[2]
    page.evaluate("window.isSamePage = true")
    set_model(lab)

    for how, held, phase in (
        (signal.SIGKILL, lab.held, "hypothesising"),
        (signal.SIGTERM, marks, "critiquing"),
    ):
        expect(page.locator("[aria-current=step]")).to_contain_text(phase)
        wait_until(lambda held=held: held.asked, "the question")
        child = pid_of(node, run)
        assert GOAL not in Path(f"/proc/{child}/cmdline").read_text() and tab.sideways_px() == 0
        node.stop(how)
        wait_until(lambda child=child: is_gone(child), "the run's process to end")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        assert lab.report("runs")["state"] == "queued"
        held.released.set()
        node.up()

    expect(page.locator("#report")).to_contain_text(SHADE)
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("[data-key=fetching]:has(.warn)")).to_contain_text("4 of 4 (1 failed)")
    assert page.evaluate("window.isSamePage") and tab.sideways_px() == 0
    assert [len(lab.asked(form)) for form in ("queries", "findings", "hypotheses", "steps")] == [1, 4, 2, 3]
    assert page.locator("h1").inner_text() == goal and "alert(2)" in page.locator("#report").inner_text()
    assert page.locator("main :is(img, script, a[href^=javascript])").count() == 0
    for name, start in {"Markdown": "# Untested", "HTML": "<!doctype html>", "JSON": '{\n  "goal"'}.items():
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        assert Path(download.value.path()).read_text().startswith(start)
    assert [one for one in tab.faults if "net::ERR_" not in one] == []

    tab.open("/research")
    for words, count in (("REEDS algae", 1), ("reeds walrus", 0)):
        page.get_by_role("searchbox").fill(words)
        with page.expect_navigation():
            page.get_by_role("button", name="Search").click()
        expect(page.locator("#runs")).to_be_visible()
        assert page.locator("#runs li").count() == count
    assert [(one["starts"], one["options"][-1]) for one in read(node)["items"]] == [(3, "2020-01-31")]
    assert GOAL not in node.log.read_text()


def test_runs_queue_and_are_stopped_and_taken_up_wherever_they_began(lab, node, browser):
    set_model(lab)
    lab.answers["hypotheses"] = lab.held
    lab.start("research", "Typed", "--max-papers", 2, "--no-full-text")
    wait_until(lambda: lab.held.asked, "the question")
    same = node.post("/v1/research", {"goal": " typed", "max_papers": 2, "full_text": False})
    assert (same.status, same.json["state"]) == (200, "running")
    typed = same.json["id"]
    first, second = (node.post("/v1/research", {"goal": one}).json["id"] for one in ("First", "Second"))
    reaching(node, first, "running")
    assert f"queued behind run {first}," in read(node, f"/{second}")["cause"]
    assert node.http("DELETE", f"/v1/research/{first}", token=node.token).status == 409
    assert node.http("DELETE", f"/v1/research/{second}", token=node.token).status == 204
    assert node.post(f"/v1/research/{first}/stop", {}).json["state"] == "stopped"
    assert is_gone(pid_of(node, first))
    listed = read(node, "?limit=1")
    assert [listed["items"][0]["id"], read(node, f"?cursor={listed['next']}")["items"][0]["id"]] == [
        first,
        typed,
    ]

    tab, _ = signed_in(browser, node)
    page = tab.page
    page.get_by_role("link", name="Typed").click()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#cause")).to_contain_text("the operator stopped it")
    assert lab.ended() == 1
    lab.model.script, expired = (
        [Fault(429, "Slow down, and try again in 1s")],
        Held(lambda _: Fault(401, "Key expired")),
    )
    lab.answers["hypotheses"] = expired
    page.get_by_role("button", name="Take it up").click()
    expect(page.locator("#cause")).to_contain_text("Slow down")
    expired.released.set()
    expect(page.locator("#cause")).to_contain_text("Key expired")
    expect(page.locator("#standing .chip")).to_contain_text("failed")
    lab.answers["hypotheses"], paid = hypothesise, len(lab.asked("findings"))
    page.get_by_role("button", name="Take it up").click()
    expect(page.locator("#report")).to_be_visible()
    assert len(lab.asked("findings")) == paid and tab.faults == []
    assert [node.post(f"/v1/research/{typed}/{one}", {}).status for one in ("stop", "resume")] == [409, 409]


def test_the_form_works_with_a_hosted_model_while_arxiv_throttles(lab, node, served, browser):
    with Groq(lambda request: sense(request) | {"is_known": bool}).server as lab.model:
        set_model(lab)
        served.faults["arxiv"] = lambda _: web.Response(status=406)
        page = signed_in(browser, node)[0].page
        page.get_by_label("Goal").fill("Clear a pond")
        page.get_by_label("Published since").fill("2024-05-01")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#report")).to_contain_text("for works since 2024-05-01")
    expect(page.locator("#report")).to_contain_text("could not be checked in full: arXiv could not be asked")


@pytest.mark.long
def test_a_run_whose_process_keeps_dying_fails_with_the_cause(lab, node):
    set_model(lab)
    lab.answers["queries"] = lab.held
    run = node.post("/v1/research", {"goal": "Doomed"}).json["id"]
    for death in range(MAX_DEATHS):
        wait_until(lambda death=death: lab.held.asked > death, "the question")
        os.kill(pid_of(node, run), signal.SIGKILL)
    assert "signal 9" in reaching(node, run, "failed")["cause"]


def test_nobody_but_the_operator_gets_in(lab, node, browser):
    run = node.post("/v1/research", {"goal": "A secret goal"}).json["id"]
    tab, link = signed_in(browser, node)
    token, cookies = tab.page.evaluate("localStorage.session"), tab.page.context.cookies()
    cookie = {"Cookie": "; ".join(f"{one['name']}={one['value']}" for one in cookies)}
    agent = node.in_process("agent", "add", "helper", "--json")[0]["token"]
    public, proxied = json.loads(node.home.daemon.read_text())["public"], {"X-Forwarded-For": "192.0.2.1"}
    for path in ("/research", f"/research/{run}", "/v1/research", f"/v1/research/{run}"):
        assert b"A secret goal" in node.http("GET", path, token=token).body
        assert b"A secret goal" not in node.http("GET", path, headers=cookie).body
        for status, options in [
            (401, {}),
            (403, {"token": agent}),
            (403, {"token": node.token, "url": public}),
            (403, {"token": token, "url": public}),
            (403, {"token": token, "headers": {"Origin": "http://127.0.0.1:1"}}),
            (403, {"token": token, "headers": {"Host": "rebound.test"}}),
            (401 if "v1" in path else 403, {"token": token, "headers": proxied}),
        ]:
            assert node.http("GET", path, **options).status == status, (path, options)
    assert [
        node.http("POST", one, {}, token=token).status for one in ("/v1/papers", "/v1/sessions/codes")
    ] == [401] * 2
    for options in ({"url": public, "headers": cookie}, {"headers": cookie | proxied}):
        assert b"/research" not in node.http("GET", "/node", **options).body
    assert token not in node.home.sessions.read_text() + node.log.read_text() + str(cookies)

    with serving({}) as other:
        tab.page.route(f"{other.url}/", lambda route: route.fulfill(content_type="text/html", body="Another"))
        tab.page.goto(f"{other.url}/")
        assert tab.page.evaluate("localStorage.length") == 0
        attempt = (
            """(to) => fetch(to, {method: "POST", mode: "no-cors", credentials: "include"}).catch(() => {})"""
        )
        tab.page.evaluate(attempt, f"{tab.site}/v1/research/{run}/stop")
    assert read(node, f"/{run}")["state"] == "queued"

    stranger = Tab(browser, node.client.url).open("/research", 401)
    stranger.get_by_label("The link").fill(link)
    stranger.get_by_role("button", name="Sign in").click()
    expect(stranger.get_by_role("alert")).to_contain_text("has been used")
    tab.open("/research").get_by_role("button", name="Sign out").click()
    expect(tab.page.locator("h1")).to_have_text("Sign in")
    assert node.http("GET", "/v1/research", token=token).status == 401
    assert node.http("DELETE", f"/v1/research/{run}", token=node.token).status == 204


def test_a_browsers_token_is_of_no_use_to_another_system_user(node):
    if os.geteuid() != 0:
        missing("only root can run a client as another user")
    token = node.http("POST", "/v1/sessions", node.post("/v1/sessions/codes", {}).json).json["token"]
    client = """
import encodings.idna, http.client, os, sys
os.setuid(int(sys.argv[1]))
connection = http.client.HTTPConnection(sys.argv[2])
connection.request("GET", "/v1/research", headers={"Authorization": "Bearer " + input()})
print(connection.getresponse().status)
"""
    for user, status in (("0", 200), ("47110", 401)):
        command = [sys.executable, "-c", client, user, urlsplit(node.client.url).netloc]
        assert int(subprocess.check_output(command, input=token, text=True)) == status


def test_sources_that_are_off_are_named(tmp_path):
    sources = Sources(SourcesSettings(enabled=False, arxiv={"enabled": True}), tmp_path / "lookups")
    (notice,) = Researcher(Home(tmp_path), sources).notices()
    assert "are off: bioRxiv, PubMed." in notice


@pytest.mark.parametrize(
    "body",
    [{"goal": "Stats"}, {"goal": "a" * 2001}, {"since": "May"}, {"since": "2999-01-01"}, {"pdf": "/a"}],
)
def test_a_bad_request_makes_no_run(node, body):
    before = read(node)
    assert node.post("/v1/research", {"goal": "Ponds"} | body).status == 400 and read(node) == before


def test_a_session_is_one_users_and_ends_with_its_time_or_the_operators_token(tmp_path, monkeypatch):
    init_home(home := Home(tmp_path))
    kept = Sessions(home)
    token = kept.begin(code := kept.new_code(), 1000)
    with pytest.raises(Forbidden):
        kept.begin(code, 1000)
    assert [Sessions(home).admits(token, user) for user in (1000, 1001, None)] == [True, False, False]
    home.operator_token.write_text("another")
    assert not Sessions(home).admits(token, 1000)
    later = sessions.now_ms() + sessions.SESSION_DAYS * 86_400_000
    monkeypatch.setattr(sessions, "now_ms", lambda: later)
    assert not kept.admits(token, 1000)


def test_the_queue_is_bounded_and_a_restart_gives_no_new_budget(tmp_path):
    with opened(home := Home(tmp_path)) as database:
        runs = Runs(home, database)
        for number in range(MAX_QUEUED):
            runs.submit(Job("research", f"Goal {number}", []), 5000)
        with pytest.raises(TooMany):
            runs.submit(Job("research", "One more", []), 5000)
        runs.note(1, 2000)
        assert runs.start_or_resume(Job("research", "Goal 0", []), 60, is_fresh=True).id == 1
    with opened(home) as database:
        assert Runs(home, database).queue()[0].tokens_left == 3000
