"""Reads a request's query string. No parameter that might select something is ignored."""

import functools
import re
from typing import Any

from aiohttp import web
from pydantic import AliasChoices, BaseModel

from protocol.errors import Invalid, require_known

# A script adds this to get past a cache.
_CACHE_BUSTER = "_"
# Other sites add these to their links to a page.
_LINK_MARKS = re.compile(r"utm_\w+|\w+clid|igshid|mc_[ce]id|ref|ref_src")


def query_of(request: web.Request, model: type[BaseModel] | None, *, is_page: bool) -> Any:
    """A route without a model takes no parameter. One with no value counts as left out."""
    given = [
        (name, value)
        for name, value in request.query.items()
        if value and name != _CACHE_BUSTER and not (is_page and _LINK_MARKS.fullmatch(name))
    ]
    fields = _fields_by_name(model)
    require_known((name for name, _ in given), fields, "query parameter")
    values = dict[str, str]()
    for name, value in given:
        if values.setdefault(fields[name], value) != value:
            raise Invalid(f"{name}: it is given more than once, and takes only one value")
    return model.model_validate(dict(given)) if model else None


@functools.cache
def _fields_by_name(model: type[BaseModel] | None) -> dict[str, str]:
    """A field may go by other names than its own."""
    found = dict[str, str]()
    for field, info in model.model_fields.items() if model else ():
        alias = info.validation_alias or field
        found |= dict.fromkeys(map(str, alias.choices if isinstance(alias, AliasChoices) else [alias]), field)
    return found
