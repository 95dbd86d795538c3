"""Reads the one number to which a reply commits itself.

It is never told the solution, so a reply that names many numbers has no better chance than one guess.
"""

import re
from decimal import Decimal

from verify.tribunal.numbers import NUMBER, numbers_in, plain

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n+")
_STEP_LABEL = re.compile(r"^ ?(?:step \d{1,2}[.:)]?|\d[.)]|[-*•]) +(?=\S)", re.MULTILINE)
_ANNOUNCED = re.compile(r"\b(?:answer|ans|solution|result)\b'?(?: is| would be| ?[:=])\s*|\\boxed")
_FINAL = re.compile(r"\banswer\b|\\boxed")
_CONCLUDING = re.compile(r"\b(?:so|therefore|thus|hence|gives|giving|leaves|leaving)\b")
_OUTCOME = re.compile(rf"{_CONCLUDING.pattern}|=|->|→|⇒|\bequals\b")
_REASON = re.compile(r"\b(?:because|since|as|given that|which|namely|from)\b|\(|: | [-–—] |—")
_EXPLAINING = re.compile(r"\([^()]*\)|\b(?:because|since)\b.*")
_ASIDE = re.compile(r"\(?(?:(?:to |double-|sanity )?check|verif|note\b|indeed\b|confidence)")
_BARE = re.compile(rf"{NUMBER.pattern}(?: ?[a-z]+){{0,2}}[.!;]?")
_DENIED = re.compile(rf"(?:\bnot|n't(?: be)?|\bcannot be|\brather than|\binstead of) {NUMBER.pattern}")
_DOUBT = re.compile(r"\b(?:or|maybe|perhaps|possibly|either|might|could|alternatively|otherwise|between)\b")
_LIST = re.compile(rf"{NUMBER.pattern}(?:(?:[ ,/|&~–]|-(?=\d)|\band\b|\bor\b|\bto\b)+{NUMBER.pattern})+")
_BOUND = re.compile(
    rf"(?:\b(?:at least|at most|more than|less than|fewer than) |(?<![-=])[<>] ?){NUMBER.pattern}"
)


def committed_to(reply: str, question: str) -> Decimal | None:
    """None if the reply gives no number, or leaves a choice between several."""
    asked, text = plain(question), _STEP_LABEL.sub("", plain(reply))
    for restated in _SENTENCE_END.split(asked):
        text = text.replace(restated.rstrip(".?;"), " ")
    text = _BOUND.sub("", _DENIED.sub("", _ANNOUNCED.sub(lambda found: found[0].rstrip() + " ", text)))
    reader = _Reader(set(numbers_in(asked)))
    sentences = [one.strip() for one in _SENTENCE_END.split(text) if reader.new_in(one)]
    return reader.read([one for one in sentences if not _ASIDE.match(one)] or sentences)


class _Reader:
    def __init__(self, given: set[Decimal]) -> None:
        self._given = given

    def new_in(self, text: str) -> list[Decimal]:
        """A solution is never a number of its question, so those are only the question restated."""
        return [number for number in numbers_in(text) if number not in self._given]

    def read(self, sentences: list[str]) -> Decimal | None:
        if not sentences:
            return None
        if announced := self._announced(sentences):
            # Doubt that comes before an announced answer is working.
            rest, numbers = sentences[min(announced) :], {self._in(one) for one in announced.values()}
            if "final" in sentences[last := max(announced)]:
                rest, numbers = sentences[last:], {self._in(announced[last])}
        else:
            leads = _BARE.fullmatch(sentences[0]) and not _CONCLUDING.match(sentences[-1])
            rest, numbers = sentences, {self._in(sentences[0 if leads else -1])}
        number = numbers.pop()
        return None if numbers or number is None or self._hedges(rest, number) else number

    def _announced(self, sentences: list[str]) -> dict[int, str]:
        """What follows each "the answer is", by its sentence. A "result" may be a step's, and gives way."""
        return {
            place: one[mark.start() :]
            for place, one in enumerate(sentences)
            if (mark := _ANNOUNCED.search(one))
            and self.new_in(one[mark.end() :])
            and (_FINAL.match(mark[0]) or place == len(sentences) - 1)
        }

    def _in(self, sentence: str) -> Decimal | None:
        reason = next((at for at in _REASON.finditer(sentence) if self.new_in(sentence[: at.start()])), None)
        if reason and not _OUTCOME.search(_EXPLAINING.sub("", sentence[reason.start() :])):
            sentence = sentence[: reason.start()]
        clause = next(one for one in reversed(_OUTCOME.split(sentence)) if self.new_in(one))
        number = self.new_in(clause)[-1]
        for run in _LIST.findall(clause):
            listed = {abs(one) for one in (numbers_in if "or" in run else self.new_in)(run)}
            if abs(number) in listed and len(listed) > 1:
                return None
        return number

    def _hedges(self, sentences: list[str], number: Decimal) -> bool:
        bare = {one for sentence in sentences if _BARE.fullmatch(sentence) for one in self.new_in(sentence)}
        # A number that stands alone is an answer, and not working.
        if bare - {number}:
            return True
        others = {one for sentence in sentences for one in self.new_in(sentence)} - {number}
        return bool(others) and any(self._offers_a_choice(sentence) for sentence in sentences)

    def _offers_a_choice(self, sentence: str) -> bool:
        """Working has "divisible by 3 or 5" too: a doubt counts only if it leads straight to a new number."""
        for doubt in _DOUBT.finditer(sentence):
            following = re.match(rf"[a-z ,']{{0,20}}{NUMBER.pattern}", sentence[doubt.end() :])
            if following and self.new_in(following[0]):
                return True
        return False
