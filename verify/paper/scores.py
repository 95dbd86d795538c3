"""The ten dimensions of a paper's score, and the marks that stand in where no judge gives any."""

import re
from collections.abc import Container

from verify.paper.headings import SECTIONS
from verify.paper.subject import BODY_SECTIONS, Subject

DIMENSIONS = (*SECTIONS, "novelty", "reproducibility", "citation_quality")
# By dimension, from 0 to 10.
Scores = dict[str, float]

# A section of this many words has all that length can earn.
_FULL_WORDS = {
    "abstract": 120,
    "introduction": 300,
    "methodology": 400,
    "results": 300,
    "discussion": 250,
    "conclusion": 100,
}
_LINK = re.compile(r"https?://|\b10\.\d{4,9}/")


def overall(scores: Scores) -> float:
    return sum(scores.values()) / len(DIMENSIONS)


def depth(subject: Subject, fired: Container[str]) -> float:
    """From 0 to 10, by the marks of substance that the text shows, whether or not they are right."""
    document, cited = subject.document, subject.citations
    marks = [
        subject.formulas and "orphaned-equations" not in fired,
        subject.has_proof,
        document.code_blocks,
        subject.has_statistics,
    ]
    points = 2 * (len(document.sections) / len(SECTIONS) if subject.is_outlined else 1) + 1.5 * sum(
        map(bool, marks)
    )
    points += min(1, subject.figures / 5) + min(1, len(cited) / 8)
    points += 0.5 * any(one.doi for one in cited) + 0.5 * any(one.authors for one in cited)
    return max(0, min(10, points - subject.is_monotone - subject.has_poor_vocabulary))


def stand_in(subject: Subject, its_depth: float) -> Scores:
    """By form alone, and so never above 8: it cannot tell a new idea from an old one."""
    cited, deep = subject.citations, its_depth / 10
    scores = {}
    for name in BODY_SECTIONS:
        words = (
            len(subject.words_in[name]) if subject.is_outlined else len(subject.words) / len(BODY_SECTIONS)
        )
        scores[name] = 3 + 2.5 * min(1, words / _FULL_WORDS[name]) + 2.5 * deep
    identified = sum(bool(one.doi or one.arxiv_id or one.pmid) for one in cited) / max(1, len(cited))
    used = 1 - len(subject.uncited) / len(cited) if cited else 0
    has_method = len(subject.words_in["methodology"]) >= 150
    has_link = any(_LINK.search(one.text) for one in subject.document.paragraphs)
    return scores | {
        "references": 3 + 4 * min(1, len(cited) / 12) + identified,
        "novelty": 3 + 3 * deep,
        "reproducibility": 3
        + has_method
        + bool(subject.document.code_blocks)
        + (subject.figures >= 5)
        + has_link,
        "citation_quality": 3 * bool(cited) + 3 * used + 2 * identified,
    }
