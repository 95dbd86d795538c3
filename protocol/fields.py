"""The base classes and field types that every kind is built from."""

import re
from collections.abc import Callable
from typing import Annotated, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WrapValidator,
)
from pydantic_core import PydanticUseDefault

from protocol.errors import NAME_PATTERN
from protocol.identity import public_key

ID_PATTERN = r"^bafyrei[a-h][a-z2-7]{50}[aeimquy4]$"
# The context in which a signed record's body is validated.
RECEIVED = object()


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def _checked_did(did: str) -> str:
    public_key(did)
    return did


def _or_default(value: object, validate: Callable[[object], object], info: ValidationInfo) -> object:
    try:
        return validate(value)
    except ValueError:
        if info.context is RECEIVED:
            raise PydanticUseDefault from None
        raise


Id = Annotated[str, Field(pattern=ID_PATTERN)]
Did = Annotated[str, AfterValidator(_checked_did)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Seed = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]
# The rule for an Agent Skill's name. Such a name is safe in a path, a key or a URL.
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=64)]
PortName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=64)]
DecimalText = Annotated[str, Field(pattern=r"^-?[0-9]{1,18}(\.[0-9]{1,18})?$")]
# For a map, or a list of any length. Otherwise each item's faults are gathered, a gigabyte from 64 KB.
FIRST_FAULT = Field(fail_fast=True)
# For a choice that a person types, and never in a payload.
ANY_CASE = BeforeValidator(lambda typed: typed.lower() if isinstance(typed, str) else typed)
# For a field that protocol 1 lacks. Nodes that do not know it admit any value there, and the ledger may list
# such a record. So in a signed record, a faulty value is read as if the field were left out.
ADDED_LATER = WrapValidator(_or_default)
# The version of the rules of admission, the fold and the ledger. It is left out at 1.
ProtocolVersion = Annotated[int, Field(ge=1, lt=2**53, exclude_if=lambda version: version == 1), ADDED_LATER]


class Value(BaseModel):
    """Part of a payload. Fields that a later version adds are carried along and ignored."""

    model_config = ConfigDict(frozen=True, strict=True, extra="ignore")


class Body(Value):
    kind: ClassVar[str]
