"""Where a rule applies to a paper, and the phrase patterns that find such places."""

import itertools
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class RuleHit:
    """What triggers a rule, and on which line."""

    detail: str
    line: int | None = None


class Passage(NamedTuple):
    # The line of the paper on which it begins.
    line: int
    text: str
    # With spaces for its line ends.
    unwrapped: str


class Passages:
    """Texts in lower case. They are searched as one, which is far quicker than each by itself."""

    def __init__(self, passages: Iterable[tuple[int, str]]) -> None:
        self._all = [Passage(line, text, text.replace("\n", " ")) for line, text in passages]
        self._ends = list(itertools.accumulate(len(one.text) + 1 for one in self._all))
        self._whole = "\n".join(one.unwrapped for one in self._all)

    def with_any(self, cues: Iterable[str]) -> list[Passage]:
        places = set()
        for cue in cues:
            start = 0
            while (found := self._whole.find(cue, start)) >= 0:
                places.add(place := bisect(self._ends, found))
                start = self._ends[place]
        return [self._all[place] for place in sorted(places)]


class PhrasePattern:
    """A regular expression is slow, so this runs it only on passages that contain a cue word."""

    def __init__(self, cues: str, pattern: str) -> None:
        """`cues` are separated by `|`. Every match of the pattern must contain one of them."""
        self._cues = cues.split("|")
        self._pattern = re.compile(pattern)

    def passages_with_match(self, passages: Passages) -> Iterator[Passage]:
        return (one for one in passages.with_any(self._cues) if self._pattern.search(one.unwrapped))

    def find(self, passages: Passages) -> Iterator[RuleHit]:
        for line, text, unwrapped in passages.with_any(self._cues):
            counted = 0
            for found in self._pattern.finditer(unwrapped):
                line, counted = line + text.count("\n", counted, found.start()), found.start()
                yield RuleHit(found[0][:80], line)
