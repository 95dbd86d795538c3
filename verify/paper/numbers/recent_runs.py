"""The runs that this process has lately made, so that a paper whose text alone has changed is not run again.

A run serves each text at most once. So the runs that a verdict compares are all different ones, and a paper
that is examined again, as at a challenge, is run again.
"""

import hashlib
import pickle
from dataclasses import dataclass, replace

from cachetools import TTLCache

from verify.paper.execution import run_analysis
from verify.sandbox.analysis import Analysis, Conditions, RunResult
from verify.sandbox.backends import BackendChoice
from verify.sandbox.papers.rounding import environment_for

MAX_KEPT_BYTES = 4 * 1024 * 1024
MAX_AGE_S = 3600
MAX_TEXTS = 64
# What a run takes besides its results.
_ENTRY_BYTES = 16 * 1024


@dataclass(frozen=True)
class _Kept:
    run: RunResult
    served: set[str]


def _size_of(kept: _Kept) -> int:
    return _ENTRY_BYTES + len(pickle.dumps(kept.run))


_kept: TTLCache[bytes, _Kept] = TTLCache(MAX_KEPT_BYTES, MAX_AGE_S, getsizeof=_size_of)


def run_for(
    text_id: str | None, analysis: Analysis, conditions: Conditions, sandbox: BackendChoice
) -> RunResult:
    """With no `text_id`, the run is a new one, and is not kept."""
    if text_id is None:
        return run_analysis(analysis, conditions, sandbox)
    files = {path: hashlib.sha256(content).digest() for path, content in sorted(analysis.files.items())}
    inputs = replace(analysis, files=files), conditions, environment_for(conditions.rounding), sandbox
    key = hashlib.sha256(ascii(inputs).encode()).digest()
    if (kept := _kept.get(key)) and text_id not in kept.served and len(kept.served) < MAX_TEXTS:
        kept.served.add(text_id)
        return kept.run
    _kept.pop(key, None)
    run = run_analysis(analysis, conditions, sandbox)
    if _is_worth_keeping(run, analysis) and _size_of(new := _Kept(run, {text_id})) <= MAX_KEPT_BYTES:
        _kept[key] = new
    return run


def _is_worth_keeping(run: RunResult, analysis: Analysis) -> bool:
    """One that failed may have been unlucky, and one that drew unseeded numbers is not meant to repeat."""
    has_numbers = any(path in run.outputs for path in analysis.outputs)
    return has_numbers and not run.is_unseeded and all(step.outcome == "ran" for step in run.steps)
