"""What a worker can be asked to do. Each job is given the choice of sandbox last, and its result is JSON."""

import asyncio
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from protocol.api.checks import CodeResult
from verify.paper.execution import run_analysis
from verify.paper.manuscript import Manuscript
from verify.paper.numbers.observing import Observation, observe
from verify.paper.numbers.outcome import Reproduction
from verify.paper.numbers.paper_run import PaperRun
from verify.sandbox.analysis import Analysis, Conditions
from verify.sandbox.backends import BackendChoice, backend_name
from verify.sandbox.packages import installed_versions

# The code on which a job's result depends.
_SOURCES = ("protocol", "verify", "node/cluster")


@cache
def versions() -> dict[str, str]:
    """A worker must have the validator's. Its source stands for clawnode, as two commits share a version."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for folder in _SOURCES for file in (root / folder).rglob("*.py")):
        digest.update(file.read_bytes())
    return {"clawnode": digest.hexdigest()[:12], **installed_versions()}


@cache
def result_of(job: Callable[..., Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(job)["return"])


@cache
def self_test(sandbox: BackendChoice) -> str:
    """The tests that come before the first Operator and the first paper. Raises SandboxError."""
    run_analysis(Analysis(cpu_s=10, blocks=["pass"]), Conditions(), sandbox)
    return backend_name(sandbox)


def run_paper(
    manuscript: Manuscript, cpu_s: int, sandbox: BackendChoice
) -> tuple[dict[int, CodeResult], Reproduction]:
    """All of a paper's runs are one job, so its files travel once and its runs share a processor."""

    async def here(*arguments: Any) -> Observation | None:
        return observe(*arguments, sandbox)  # type: ignore[call-arg]

    return asyncio.run(PaperRun(manuscript, cpu_s).run(here, lambda _: None))
