"""A paper together with its files, as a review reads it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from protocol.charter import Policy
from protocol.evidence import Finding
from protocol.files import resolved
from protocol.markdown.figures import figure_addresses
from protocol.markdown.metadata import read_metadata
from protocol.paper import Paper
from protocol.text import clipped
from verify.paper.text_analysis import Original, TextAnalysis, analyse_text

_MAX_NAMED = 5
_MAX_NAME_CHARS = 80


@dataclass(frozen=True)
class Manuscript:
    paper: Paper
    # By path from the paper's root.
    files: Mapping[str, bytes]
    analysis: TextAnalysis


def analyse_paper(
    paper: Paper, files: Mapping[str, bytes], policy: Policy, original: Original | None
) -> TextAnalysis:
    """Analyses the text with its bibliographies, and notes the figures that it lacks. It runs in a worker."""
    bibliographies = {name: files[path] for name, path in bibliography_paths(paper).items()}
    analysis = analyse_text(paper.content, policy, original, bibliographies)
    # Its text may be too intricate to read again.
    if any(finding.rule == "time" for finding in analysis.findings):
        return analysis
    return replace(analysis, findings=[*analysis.findings, *_missing_figures(paper, files)])


def bibliography_paths(paper: Paper) -> dict[str, str]:
    """The paths of the bibliographies that it carries, by the names that its front matter gives them."""
    carried = {file.path for file in paper.files or []}
    named = read_metadata(paper.content).bibliography if carried else []
    return {name: path for name in named if (path := resolved(paper.folder, name)) in carried}


def _missing_figures(paper: Paper, files: Mapping[str, bytes]) -> Iterator[Finding]:
    has_any = any(mark in paper.content for mark in ("![", "<img", "<IMG", "{figure}", "{image}"))
    figures = figure_addresses(paper.content) if has_any else []
    if missing := [one for one in figures if resolved(paper.folder, one.address) not in files]:
        names = list(dict.fromkeys(clipped(one.address, _MAX_NAME_CHARS) for one in missing))
        more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
        detail = f"it shows figures that were not sent with it: {', '.join(names[:_MAX_NAMED])}{more}"
        detail += ". Send each as a file, even one that the run draws"
        yield Finding(rule="missing-figures", outcome="note", detail=detail, line=missing[0].line)
