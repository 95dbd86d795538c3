"""Finds prose that is not language. It says nothing of a language that it does not know.

Sound papers show any one of the weaker signs now and then, so it takes two of them.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from verify.paper.language.known_languages import ENGLISH
from verify.paper.language.measures import MUCH_REPEATED, Measures, Part
from verify.paper.markdown.document import Paragraph
from verify.paper.rule_hits import RuleHit

_MIN_WORDS = 150
# A formula, a tag or a link's target. A mark stands for it, so that its neighbours do not meet.
_NOT_WORDS = re.compile(
    r"\$\$[^$]{1,2000}\$\$|\$[^$\s][^$\n]{0,200}\$|</?[a-zA-Z][^<>()]{0,200}>|\((?<=\]\()[^()\s]{1,300}\)"
)
_DIGIT = re.compile(r"\d")


def gibberish(paragraphs: Iterable[Paragraph]) -> RuleHit | None:
    for line, measures in stretches(paragraphs):
        if fault := _fault(measures):
            detail = (
                f"its prose does not read as language: {fault}. Write it in sentences that say what you mean"
            )
            return RuleHit(f"{detail}, and put generated samples or lists of words in a code block", line)
    return None


def stretches(paragraphs: Iterable[Paragraph]) -> Iterator[tuple[int, Measures]]:
    """All of the prose, and then its last and its first three quarters, as a sound page may hide the rest."""
    tokens: list[str] = []
    lines: list[int] = []
    for paragraph in paragraphs:
        words = _NOT_WORDS.sub("¤", paragraph.text).split()
        if not paragraph.is_table and _is_prose(words):
            tokens += words
            lines += [paragraph.line] * len(words)
    quarter = len(tokens) // 4
    cuts = 0, quarter, len(tokens) - quarter, len(tokens)
    parts = [Part(tokens[start:end], start) for start, end in itertools.pairwise(cuts)]
    for first, last in ((0, 3), (1, 3), (0, 2)):
        if cuts[last] - cuts[first] >= _MIN_WORDS:
            yield lines[cuts[first]], Measures(parts[first:last])


def _is_prose(words: list[str]) -> bool:
    """Lists of names and of measurements follow no grammar, and recipes repeat themselves."""
    names = sum(map(str.istitle, words))
    figures = len(list(filter(_DIGIT.search, itertools.filterfalse(str.isalpha, words))))
    return names <= len(words) / 2 and figures <= len(words) / 5


def _fault(measures: Measures) -> str | None:
    if _reaches(measures.disorder, 0.55):
        examples = ", ".join(f"“{pair}”" for pair, _ in Counter(measures.misplaced).most_common(2))
        return f"its words are in no order, with {len(measures.misplaced):,} pairs such as {examples}"
    if measures.language is ENGLISH:
        signs = list(_signs_of_babble(measures))
        return ", and ".join(signs) if len(signs) >= 2 else None
    if measures.dummy_words >= 0.2:
        return "it is the dummy text “lorem ipsum”"
    if measures.language:
        return None
    if measures.english_endings >= 0.12 and measures.share_of(ENGLISH.function_words) < 0.07:
        return "it is English words with almost none such as “the” and “of” to join them"
    return "its words are random letters" if _is_under(measures.spelling, 1.2) else None


def _signs_of_babble(measures: Measures) -> Iterator[str]:
    variety, clustering, (paired, lone) = measures.variety, measures.clustering, measures.brackets
    # One lone pair may be two slips of the pen, so it counts only in a text that ranges very widely.
    ranges_widely = _reaches(variety or measures.short_variety, 0.72)
    has_lone_brackets = lone >= (max(1, paired / 20) if ranges_widely else max(2, paired / 8))
    if has_lone_brackets:
        variety = variety or measures.short_variety
        is_scattered = _reaches(variety, 0.68)
    else:
        # An essay may range as widely as babble does, but it closes the brackets that it opens.
        is_scattered = _reaches(variety, 0.85 if paired >= 3 and not lone else 0.73)
    if clustering is None:
        # Hardly a word recurs, so there are too few repeats to measure their clustering.
        has_no_topic = _reaches(measures.variety, 0.88)
    else:
        has_no_topic = clustering < (1.5 if is_scattered or has_lone_brackets else 1.3)
    if is_scattered:
        yield f"it keeps to no subject, as {variety:.0%} of its long words are different"
    elif _is_under(measures.variety, 0.22):
        yield f"it uses a few words over and over, as only {variety:.0%} of its long words are different"
    if has_no_topic:
        yield "no passage has a topic of its own"
    if has_lone_brackets:
        yield f"{2 * lone} of its brackets have no partner"
    # An author who repeats a passage repeats it whole. A chain that is built from one text jumps in and out.
    if measures.repeated >= MUCH_REPEATED and _is_under(measures.memory_past_two_words, 0.15):
        yield f"{measures.repeated:.0%} of its phrases are repeats"
        yield "each word depends only on the two before it"
        return
    if not (is_scattered or has_no_topic or has_lone_brackets):
        return
    if _is_under(measures.memory_past_one_word, 1.1):
        yield "each word depends only on the one before it"
    elif _is_under(measures.memory_past_two_words, 0.1) and _is_under(clustering, 2):
        yield "each word depends only on the two before it"


def _reaches(measure: float | None, limit: float) -> bool:
    return measure is not None and measure >= limit


def _is_under(measure: float | None, limit: float) -> bool:
    return measure is not None and measure < limit
