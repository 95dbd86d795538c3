"""What a validator verified of a paper, as a judge is shown it: the verdicts on its numbers, and its code."""

import json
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


@dataclass(frozen=True)
class Code:
    """It is all the author's, names included."""

    text: str = ""
    is_whole: bool = True
    addresses_judge: bool = False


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
    pieces += (_source(path, files) for path in others if path.lower().endswith(_SOURCE))
    if data := [path for path in others if opened and not path.lower().endswith(_SOURCE)]:
        pieces.append(("other files that it opened", json.dumps(data, ensure_ascii=False)))
    text = "\n".join(f"# --- {name} ---\n{source}" for name, source in pieces)
    is_whole = len(text) <= MAX_CODE_CHARS and not any(path.lower().endswith(_COMPILED) for path in data)
    text = text[:MAX_CODE_CHARS].encode(errors="replace").decode()
    return Code(text, is_whole, bool(text_rules.addresses_judge(text)))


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
