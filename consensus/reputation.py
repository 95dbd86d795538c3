"""An author's reputation: a moving average of the scores of their sealed papers, in integers."""

from collections.abc import Sequence

# With a decay of 0.95, all earlier papers together would weigh 0.14%.
WINDOW_PAPERS = 128
POINT = 1_000_000
_DECAY_PERCENT = 95


def reputation(scores: Sequence[int]) -> int:
    """Takes scores in the ledger's order. Both are in millionths of a point.

    It starts from nothing, because keys are free: one good paper must not outrank a long record.
    """
    average = 0
    for score in scores[-WINDOW_PAPERS:]:
        average = (_DECAY_PERCENT * average + (100 - _DECAY_PERCENT) * score) // 100
    return average
