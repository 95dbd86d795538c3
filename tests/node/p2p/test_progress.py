from types import SimpleNamespace

import pytest

from node.p2p.sync import progress as module
from node.p2p.sync.progress import LEAD_RECORDS_PER_S, MAX_LEAD_S, Lead, PeerProgress, Unstored, lately_heard
from protocol import wire


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def read(progress, log):
    """`log` holds what each page leaves. Returns the pages that were read."""
    progress.go_back_if_due()
    pages = list(range(progress.cursor.position, len(log)))
    for page in pages:
        progress.note(wire.LogPage(ids=[], end=wire.Cursor(position=page + 1), length=len(log)), log[page])
    return pages


def test_a_flood_is_fetched_again_ever_more_rarely_and_at_once_after_a_vouch(clock):
    progress, log, visits = PeerProgress(wire.Cursor()), [Unstored(), Unstored(others=7)], []
    for clock.now in range(1000):
        if read(progress, log):
            visits.append(clock.now)
    assert visits == [0, 60, 180, 420, 900]
    assert (progress.unstored_count, progress.is_caught_up) == (7, True)
    progress.reconsider()
    assert (read(progress, [Unstored(), Unstored()]), progress.unstored_count) == ([1], 0)


def test_what_the_ledger_may_need_is_tried_again_soon_without_the_flood_before_it(clock):
    progress, flood = PeerProgress(wire.Cursor()), Unstored(others=7)
    read(progress, [flood, Unstored(), Unstored(stuck=1)])
    assert (progress.unstored_count, progress.is_caught_up) == (8, False)
    clock.now = 2
    assert read(progress, [flood, Unstored(), Unstored()]) == [2]
    assert (progress.unstored_count, progress.is_caught_up) == (7, True)


def test_an_old_stuck_record_does_not_delay_the_retry_of_a_new_one(clock):
    progress, log = PeerProgress(wire.Cursor()), [Unstored(stuck=1)]
    for clock.now in range(3000):
        read(progress, log)
    log.append(Unstored(stuck=1))
    assert read(progress, log) == [1]
    clock.now += 2
    assert read(progress, log) == [0, 1]


def test_going_back_for_a_flood_is_not_shown_as_catching_up(clock):
    progress, first = PeerProgress(wire.Cursor()), wire.LogPage(ids=[], end=wire.Cursor(position=1), length=2)
    progress.note_answer(first, clock.now)
    assert progress.has_new_entries
    read(progress, [Unstored(others=7), Unstored()])
    progress.reconsider()
    progress.go_back_if_due()
    progress.note_answer(first, clock.now)
    assert progress.behind and not progress.has_new_entries


def test_a_lead_lasts_only_as_long_as_records_are_stored_and_cannot_be_saved_up(clock):
    lead = Lead()
    assert not lead.lasts
    for batches, lasts_s in (([LEAD_RECORDS_PER_S // 2] * 2, 1), ([10**6], MAX_LEAD_S)):
        for stored in batches:
            lead.extend(stored)
        clock.now += lasts_s - 0.125
        assert lead.lasts
        clock.now += 0.125
        assert not lead.lasts


def answer(progress, clock, heard):
    page = wire.LogPage(ids=[], end=wire.Cursor(), length=0, heard=heard)
    progress.note_answer(page, clock.now)
    progress.note(page, Unstored())


def test_a_peer_that_does_not_answer_is_not_up_to_date(clock):
    answer(progress := PeerProgress(wire.Cursor()), clock, {})
    progress.asked_at, clock.now = 2, 4
    assert (progress.known_behind, progress.trouble) == (0, None)
    clock.now = 6
    assert (progress.known_behind, progress.trouble) == (None, "it has not answered for 4 s")


def test_word_of_a_validator_is_passed_on_and_dies_out_though_two_nodes_echo_it(clock):
    a_of_b, b_of_a, b_of_c = (PeerProgress(wire.Cursor()) for _ in range(3))
    at_a, at_b, heard_at = {"b": a_of_b}, {"a": b_of_a, "c": b_of_c}, []
    for clock.now in range(0, 60, 2):
        if clock.now <= 20:
            answer(b_of_c, clock, {"a stranger": 0})
        answer(a_of_b, clock, lately_heard(at_b, {"c"}))
        answer(b_of_a, clock, lately_heard(at_a, {"c"}))
        heard_at += [clock.now] * len(lately_heard(at_a, {"c"}))
    assert heard_at == list(range(0, 32, 2))


def test_only_a_peer_that_says_whom_it_hears_settles_the_quorum(clock):
    for heard, may_hear_more in ((None, True), ({}, False)):
        answer(progress := PeerProgress(wire.Cursor()), clock, heard)
        assert progress.may_hear_more == may_hear_more
