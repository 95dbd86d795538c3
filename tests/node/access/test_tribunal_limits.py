"""The tribunal's times and limits, by a clock that the test moves."""

import asyncio
from types import SimpleNamespace

import pytest

from node.access.clearances import BadClearance, Clearances
from node.access.registry import AgentRegistry
from node.access.tokens import Author, issued
from node.access.tribunal import NoSitting, Tribunal
from node.base.clock import now_ms
from node.base.errors import Conflict, Forbidden, TooMany
from node.base.home import Home
from node.base.limits import TribunalSettings
from node.base.settings import Settings
from node.papers.drafts import Draft
from node.papers.publisher import Publisher
from node.store.indexes import signers
from node.store.ingest import Ingest, NotAdmitted
from node.store.opening import open_store
from protocol.charter import Charter, Policy
from protocol.paper import Paper
from protocol.record import sign
from storage.disk_quota import DiskFull
from storage.memory import MemoryCache
from tests.support.candidate import answers_to
from tests.support.samples import key, unproven_update

MINUTE, HOUR = 60_000, 3_600_000
NODE = key("node")
AGENT = Author(NODE.for_agent("agent"), "agent", trusted=False)


@pytest.fixture
async def access(tmp_path):
    charter = sign(Charter(validators=[NODE.did], tasks=[], policy=Policy()), NODE, network=None, time=0)
    async with open_store(home := Home(tmp_path)) as writer:
        access = SimpleNamespace(
            now=now_ms(), home=home, settings=TribunalSettings(registration=True), writer=writer
        )
        access.ingest = Ingest(writer, MemoryCache(0), charter.id, NODE)
        await access.ingest.originate(charter)
        registry = AgentRegistry(home, NODE, writer, access.settings, lambda: access.now)
        access.register, access.replace_token = registry.register, registry.replace_token
        access.tribunal = Tribunal(writer, access.settings.limits, lambda: access.now)
        access.clearances = Clearances(writer, 2, lambda: access.now)
        yield access


async def sit(access, author=AGENT, taking=0):
    begun = await access.tribunal.present(author, "")
    access.now += taking
    answers = answers_to(begun.model_dump()["questions"])
    return (await access.tribunal.respond(author, begun.sitting, answers)).clearance


async def test_a_sitting_lasts_30_minutes_and_a_clearance_24_hours(access):
    with pytest.raises(NoSitting):
        await sit(access, taking=30 * MINUTE)
    clearance = await sit(access, taking=30 * MINUTE - 1)
    access.now += 24 * HOUR - 1
    assert access.clearances.grading_of(AGENT, clearance).score == 16
    access.now += 1
    with pytest.raises(BadClearance, match="expired"):
        access.clearances.grading_of(AGENT, clearance)


async def test_a_paper_that_the_store_refuses_spends_nothing(access):
    clearance = await sit(access)
    publisher = Publisher(access.ingest, access.clearances, subjects=None, waiter=None, reports=None)
    access.ingest.disk_quota = SimpleNamespace(objection=lambda *_, **__: DiskFull("no room"))
    with pytest.raises(NotAdmitted):
        await publisher.publish(AGENT, Draft(Paper(title="One", content="refused")), clearance)
    access.ingest.disk_quota = None
    assert (await publisher.publish(AGENT, Draft(Paper(title="Two", content="stored")), clearance))[1]


async def test_checks_are_metered_and_the_wait_is_as_stated(access):
    await sit(access)
    for _ in range(2):
        await access.clearances.allow_check(AGENT)
    with pytest.raises(TooMany) as refusal:
        await access.clearances.allow_check(AGENT)
    assert refusal.value.retry_in_s == 1800
    access.now += 30 * MINUTE
    await access.clearances.allow_check(AGENT)


async def test_more_names_buy_no_more_than_the_nodes_sittings(access):
    access.settings.limits.sittings_per_hour = 1
    await sit(access)
    with pytest.raises(TooMany, match="in all"):
        await sit(access, Author(NODE.for_agent("twin"), "twin", trusted=False))


async def test_registration_is_limited_by_address_and_in_all_and_can_be_turned_off(access):
    access.settings.limits.registrations_per_address_per_hour = 1
    access.settings.limits.registrations_per_hour = 2
    await access.register("a", "2001:db8::1")
    with pytest.raises(TooMany, match="one address"):
        await access.register("b", "2001:db8::2")
    await access.register("b", "192.0.2.1")
    with pytest.raises(TooMany, match="in all"):
        await access.register("c", "192.0.2.2")
    access.settings.registration = False
    with pytest.raises(Forbidden, match="does not let agents register"):
        await access.register("c", "192.0.2.2")


async def test_one_of_two_gets_a_name(access):
    outcomes = await asyncio.gather(
        *(access.register("same", None) for _ in range(2)), return_exceptions=True
    )
    assert [type(one) for one in outcomes] == [tuple, Conflict]
    assert "that name is taken" in str(outcomes[1])


async def test_at_the_cap_only_an_idle_name_makes_room(access):
    access.settings.limits.agents = 3
    (signed, _), (cleared, _), _ = [
        await access.register(name, None) for name in ("signed", "cleared", "idle")
    ]
    with pytest.raises(Forbidden, match="all the self-registered agents"):
        await access.register("late", None)
    await access.ingest.originate(access.ingest.sign(unproven_update(), signed.key))
    access.now += 25 * HOUR
    await sit(access, cleared)
    late, _ = await access.register("late", None)
    assert sorted(one.name for one in issued(access.home)) == ["cleared", "late", "signed"]
    await access.tribunal.present(late, "")
    with pytest.raises(Forbidden, match="all the self-registered agents"):
        await access.register("later", None)
    with access.writer.local.read() as txn:
        assert [signers.has_signed(txn, one.key.did) for one in (signed, cleared)] == [True, False]


async def test_an_agent_gets_only_so_many_new_keys_and_is_forgotten_with_them_all(access, monkeypatch):
    monkeypatch.setattr("node.access.registry.MAX_REPLACED_TOKENS", 11)
    access.settings.limits.agents = 1
    author, token = await access.register("fickle", None)
    for _ in range(10):
        token = await access.replace_token(author, token)
    with pytest.raises(TooMany, match="new keys"):
        await access.replace_token(author, token)
    access.now += 25 * HOUR
    token = await access.replace_token(author, token)
    with pytest.raises(Forbidden, match="as often as it will"):
        await access.replace_token(author, token)
    assert sorted(one.trust for one in issued(access.home)) == ["revoked"] * 11 + ["self-registered"]
    await access.register("late", None)
    assert [one.name for one in issued(access.home)] == ["late"]


def test_strangers_on_other_machines_can_register_only_if_the_operator_says_so():
    public = {"http": {"host": "0.0.0.0"}}
    each = [{}, public, public | {"tribunal": {"registration": True}}]
    assert [Settings(**one).tribunal.registration for one in each] == [True, False, True]
