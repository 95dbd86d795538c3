"""What a validator verified of a paper, as a judge is shown it: the verdicts on its numbers, and its code."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from protocol.api.checks import CodeResult, NumberResult
from protocol.files import resolved
from verify.paper import text_rules
from verify.paper.manuscript import Manuscript

MAX_CODE_CHARS = 400_000
_SOURCE = (".py", ".ipynb")
# Python can import these, and a judge cannot read them.
_COMPILED = (".pyc", ".so", ".zip", ".whl", ".egg")
# Python can run a file of any name. Data has no line that begins like this.
_STATEMENT = re.compile(rb"^(?:import \w|from [\w.]+ import |def \w+\(|[a-z_]\w* = .*\()", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?! --- ).*)?\n", re.MULTILINE)


@dataclass(frozen=True)
class Code:
    """It is all the author's, names included."""

    text: str = ""
    is_whole: bool = True
    addresses_judge: bool = False
    # Whether the code or the text tells a judge what to answer.
    steers_judge: bool = False


@dataclass(frozen=True)
class Briefing:
    # In the validator's own words, with nothing of the author's.
    summary: str = "The validator ran no code, and reproduced no number."
    # A line of JSON for each bound number.
    numbers: str = ""
    code: Code = Code()


def briefing_of(results: Sequence[NumberResult], runs: Collection[CodeResult], code: Code) -> Briefing:
    if not (results or runs):
        return Briefing(code=code)
    outcomes, verdicts = Counter(one.outcome for one in runs), Counter(one.verdict for one in results)
    ran, bound = (
        ", ".join(f"{count} {word}" for word, count in sorted(counts.items())) or "none"
        for counts in (outcomes, verdicts)
    )
    rows = (
        json.dumps({"verdict": one.verdict, "text": one.text, "target": one.target}, ensure_ascii=False)
        # Those that were not reproduced come first, in case there is no room for all.
        for one in sorted(results, key=lambda one: one.verdict == "reproduced")
    )
    summary = f"The validator tried the paper's code. Pieces of code: {ran}. Numbers bound to it: {bound}."
    return Briefing(summary, "\n".join(dict.fromkeys(rows)), code)


def code_of(manuscript: Manuscript, opened: frozenset[str] | None) -> Code:
    """The script or the blocks, and the modules that the run opened. It runs in a worker.

    `opened` is None if the code could not be run, and then any module may be its part.
    """
    analysis, files = manuscript.analysis, manuscript.files
    script = resolved(manuscript.paper.folder, analysis.numbers.script) if analysis.numbers.script else None
    pieces = [] if script else [(f"the block at line {one.line}", one.text) for one in analysis.python]
    if script and script in files:
        pieces.append(_source(script, files))
    if not pieces:
        return Code()
    others = sorted(set(files if opened is None else opened) - {script})
    modules = [one for one in others if one.lower().endswith(_SOURCE) or (opened and _is_python(files[one]))]
    pieces += (_source(path, files) for path in modules)
    if data := [path for path in others if opened and path not in modules]:
        pieces.append(("other files that it opened", json.dumps(data, ensure_ascii=False)))
    text = "\n".join(f"# --- {name} ---\n{source}" for name, source in pieces)
    is_compiled = opened and any(path.lower().endswith(_COMPILED) for path in others)
    is_whole = len(text) <= MAX_CODE_CHARS and not is_compiled
    text = text if len(text) <= MAX_CODE_CHARS else without_comments(text)[:MAX_CODE_CHARS]
    text = text.encode(errors="replace").decode()
    addresses_judge = bool(text_rules.addresses_judge(text))
    names_answer = any("code_matches_text" in one for one in (text, manuscript.paper.content))
    steers_judge = addresses_judge or names_answer or "addresses-judge" in analysis.rule_hits
    return Code(text, is_whole, addresses_judge, steers_judge)


def without_comments(code: str) -> str:
    """For code that is too long to show, so that padding does not push out what runs."""
    return _COMMENT_LINE.sub("", code)


def _is_python(content: bytes) -> bool:
    return b"\0" not in (start := content[:MAX_CODE_CHARS]) and bool(_STATEMENT.search(start))


def _source(path: str, files: Mapping[str, bytes]) -> tuple[str, str]:
    """Of a notebook, only the cells that run."""
    text = files[path].decode("utf-8-sig", errors="replace")
    if not path.lower().endswith(".ipynb"):
        return path, text
    try:
        cells = json.loads(text)["cells"]
        return path, "\n\n".join("".join(one["source"]) for one in cells if one["cell_type"] == "code")
    except (ValueError, LookupError, TypeError, RecursionError):
        return path, text
