"""Shows the verdicts on references and identifiers."""

import shutil
import textwrap
from typing import Any

from cli.output import inline, say
from protocol.text import clipped

# Of an accepted paper's references.
UNCHECKED = (
    "unchecked: the validators could not ask the databases about some or all of them, and will try again"
)

_LABEL_CHARS = len("fabricated")
_MIN_TEXT_CHARS = 30
_PLAIN = "it matches the record"


def say_results(results: object, *, faults_only: bool = False, indent: str = "") -> None:
    """A review's evidence is another's data, so any part may be absent."""
    rows = [one for one in results if isinstance(one, dict)] if isinstance(results, list) else []
    if faults_only:
        rows = [
            one for one in rows if one.get("verdict") in ("fabricated", "miscited") or one.get("retracted")
        ]
    last_reason = None
    for one in rows:
        start = f"{indent}{inline(one.get('line') or '')[:6]:>4}  {_label(one):<{_LABEL_CHARS}}  "
        width = max(_MIN_TEXT_CHARS, shutil.get_terminal_size((120, 0)).columns - len(start))
        text = inline(one.get("text"))
        say(start + clipped(text, width))
        reason = inline(one.get("reason"))
        # With no internet, every row has the same one.
        if reason != _PLAIN and not (reason == last_reason and one.get("cause") == "could_not_ask"):
            for line in textwrap.wrap(reason, width - 2, break_long_words=False, break_on_hyphens=False):
                say(" " * (len(start) + 2) + line)
        last_reason = reason


def _label(result: dict[str, Any]) -> str:
    return "RETRACTED" if result.get("retracted") else inline(result.get("verdict"))[:_LABEL_CHARS]
