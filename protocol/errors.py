"""How the protocol says no."""

from collections.abc import Collection, Iterable

from pydantic import ValidationError

NAME_PATTERN = r"^[a-z0-9]+(-[a-z0-9]+)*$"
# pydantic gives all faults or none, at a kilobyte of memory each.
_MAX_FAULTS = 1000


class Invalid(ValueError):
    """Bytes that no node may accept, whatever else it holds. The message says why."""


class TooLarge(Invalid):
    """Input past a size limit."""


def require_known(given: Iterable[str], known: Collection[str], noun: str) -> None:
    """An ignored filter would give an answer to another question, so an unknown name is refused."""
    for name in given:
        if name not in known:
            choice = f"The known ones are {', '.join(known)}" if known else "None is taken here"
            raise Invalid(f"{name[:64]!r} is an unknown {noun}. {choice}")


def explain(error: ValidationError) -> str:
    """Names the first few faulty fields, without their values, which may be huge or hostile."""
    if error.error_count() > _MAX_FAULTS:
        return f"more than {_MAX_FAULTS:,} of its fields are unknown or faulty"
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:3]:
        place = ".".join(str(part)[:64] for part in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")[:300]
        if fault.get("ctx", {}).get("pattern") == NAME_PATTERN:
            message = "a name has only lower-case letters, digits and single hyphens"
        elif fault["type"] == "string_unicode":
            message = "it is not UTF-8 text"
        faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)
