"""What a subject that can never get a verdict costs a validator. The store and the worker are real."""

import asyncio
import contextlib
import itertools
import time

import pytest

from node.base.workers import Worker
from node.reviews import review_queue, reviewer
from node.reviews.review_queue import ReviewQueue
from node.reviews.reviewer import Reviewer, retries_after
from protocol.evidence import NoEvidence
from protocol.paper import Paper
from protocol.record import sign
from protocol.review import Judgement
from tests.support.samples import key
from tests.support.stack import NETWORK, PAPER, opened_stack


@pytest.fixture
async def stack(tmp_path):
    async with opened_stack(tmp_path / "home") as opened:
        await opened.ingest.submit([NETWORK.charter, PAPER])
        yield opened


async def first_review(stack, judge):
    class Examiner:
        kind, rules, max_concurrent = Paper.kind, "paper/3", None

        async def examine(self, *_):
            return await judge()

    running = asyncio.create_task(Reviewer(Examiner(), stack.ingest, stack.tiered_reader).run())
    grown = asyncio.ensure_future(stack.writer.grown_past(stack.writer.length))
    await asyncio.wait([running, grown], timeout=120, return_when=asyncio.FIRST_COMPLETED)
    grown.cancel(), running.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await running
    with stack.ingest.views() as views:
        [review] = views.subject_state(PAPER.id).reviews
    return (await stack.tiered_reader.get(review.review)).body


async def test_the_pause_after_an_abstention_follows_the_time_in_workers(stack, monkeypatch):
    worker, told = Worker("code"), []
    monkeypatch.setattr(reviewer, "retries_after", lambda work_s: told.append(work_s) or retries_after(60))

    async def judge():
        await worker.call(abs, 1)
        return Judgement(verdict="abstain", rules="paper/3", reasons=["it could not be tested here"])

    try:
        assert (await first_review(stack, judge)).verdict == "abstain"
    finally:
        worker.stop()
    assert len(told) == 1 and told[0] > 0


@pytest.mark.parametrize(("work_s", "runs_in_a_month"), [(0, 4329), (60, 32)])
def test_a_costly_subject_is_seldom_tried_again(work_s, runs_in_a_month):
    times = itertools.accumulate(map(retries_after(work_s).delay_s, itertools.count()))
    assert len(list(itertools.takewhile(lambda at: at < 30 * 24 * 3600, times))) <= runs_in_a_month


@pytest.mark.parametrize("value", [2**70, "\ud800", "x" * 2**20, [0] * 70_000], ids=range(4))
async def test_a_judgement_that_cannot_be_signed_is_an_abstention_and_stops_no_other_review(stack, value):
    async def judge():
        evidence = NoEvidence.model_construct(extra=value, _fields_set={"extra"})
        return Judgement(verdict="reject", rules="paper/3", reasons=["no"], evidence=evidence)

    review = await first_review(stack, judge)
    assert (review.verdict, "an error of its own" in review.reasons[0]) == ("abstain", True)


async def test_a_long_search_of_waiting_strangers_is_not_repeated_at_once(stack, monkeypatch):
    stranger = sign(Paper(title="Waiting", content="text"), key("stranger"), network=NETWORK.id, time=1)
    await stack.ingest.submit([stranger])
    queue, asked = ReviewQueue(NETWORK.id, Paper.kind), []
    monkeypatch.setattr(review_queue.time, "thread_time", itertools.count(step=100).__next__)
    with stack.writer.local.read() as txn:
        assert (queue.next(txn, asked.append), queue.resume_times) == (None, [])
        assert queue.next(txn, asked.append) is None
    assert asked.count(stranger.id) == 1
    assert min(queue.resume_times) > time.monotonic()


async def test_a_subject_is_tried_at_once_when_the_cause_of_its_abstention_has_passed(stack, monkeypatch):
    monkeypatch.setattr(reviewer, "retries_after", lambda _: retries_after(3600))
    examined = asyncio.Queue()

    class Examiner:
        kind, rules, max_concurrent = Paper.kind, "paper/3", None

        async def examine(self, *_):
            examined.put_nowait(None)
            return Judgement(verdict="abstain", rules="paper/3", reasons=["it could not be run: no worker"])

    running = asyncio.create_task((one := Reviewer(Examiner(), stack.ingest, stack.tiered_reader)).run())
    async with asyncio.timeout(120):
        await stack.writer.grown_past(stack.writer.length)
        await examined.get()
        one.retry_caused_by(("no scheduler",))
        assert PAPER.id in one._delays
        one.retry_caused_by(("no scheduler", "no worker"))
        await examined.get()
    running.cancel()
    await asyncio.wait([running])
