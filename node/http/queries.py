"""Reads a request's query string. No parameter that might select something is ignored."""

import functools
import re
from typing import Any

from aiohttp import web
from pydantic import AliasChoices, BaseModel

from protocol.errors import Invalid, require_known

# Scripts add the first of these to get past a cache, and other sites add the rest to their links.
_MARKS = re.compile(r"_|_?(t|ts|cb)|no_?cache|cache_?bust(er)?|utm_\w+|\w+clid", re.IGNORECASE)
# These are for pages alone, as a program might mean one as a filter.
_LINK_MARKS = re.compile(
    r"_g[al]|_hs\w+|__cf_\w+|igsh(id)?|mc_[ce]id|mkt_tok|ref|ref_src|si|source|srsltid|trk|[gw]braid|gad_\w+"
)
# Each is one whole document, from which nothing can be selected. Probes and scrapers add what they like.
_DOCUMENTS = re.compile(r"/(health|metrics|openapi\.json|skill\.md|llms\.txt|static/.*)")


def query_of(request: web.Request, model: type[BaseModel] | None, *, is_page: bool) -> Any:
    """A parameter with no value counts as left out."""
    if not request.query_string:
        return model() if model else None
    fields = _fields_by_name(model)
    unknown = (name for name, value in request.query.items() if value and name not in fields)
    # The page of one paper is no list either, and its link is shared by sites that no pattern could cover.
    if not (_DOCUMENTS.fullmatch(request.path) or (is_page and request.match_info)):
        marks = [_MARKS, *[_LINK_MARKS] * is_page]
        filters = (name for name in unknown if not any(one.fullmatch(name) for one in marks))
        require_known(filters, fields, "query parameter")
    given = [(name, value) for name, value in request.query.items() if value and name in fields]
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
