"""How the protocol says no."""

from pydantic import ValidationError


class Invalid(ValueError):
    """Bytes that no node may accept, whatever else it holds. The message says why."""


class TooLarge(Invalid):
    """Input past a size limit."""


def explain(error: ValidationError) -> str:
    """Names the first few faulty fields, without their values, which may be huge or hostile."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:3]:
        place = ".".join(str(part)[:64] for part in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")[:300]
        faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)
