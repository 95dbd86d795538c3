"""Reads `--since` as people type it."""

import contextlib
import re
from datetime import date, datetime

_FORMS = ("%Y", "%Y %m", "%Y %m %d", "%m %Y", "%d %m %Y", "%m %d %Y")
_NAMED_FORMS = ("%b %Y", "%Y %b", "%d %b %Y", "%b %d %Y", "%Y %b %d")


def parse_since(typed: str) -> date:
    """A year or a month stands for its first day. Raises ValueError, with a sentence for the user."""
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|[t ]\d\d:\d\d.*", "", typed.lower())
    text = re.sub(r"^\s*(\d{4})(\d\d)(\d\d)\s*$", r"\1 \2 \3", text)
    text = " ".join(re.findall(r"\d+|[^\W\d]+", re.sub(r"\bsept\b", "sep", text)))
    days = set()
    for form in (*_FORMS, *_NAMED_FORMS, *(one.replace("%b", "%B") for one in _NAMED_FORMS)):
        with contextlib.suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    if not days:
        raise ValueError("give a year, a month or a day, such as 2023, 2023-05 or 2023-05-17")
    if len(days) > 1:
        raise ValueError(f"it could mean {' or '.join(map(str, sorted(days)))}. Write one of those")
    if (day := days.pop()) > date.today():
        raise ValueError(f"{day} is in the future")
    return day
