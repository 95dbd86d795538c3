"""The settings of one language model: its endpoint or command, and its limits."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

USUAL_CONTEXT_TOKENS = 32_000
_NOT_EXTRA = (
    "model",
    "messages",
    "response_format",
    "stream",
    "temperature",
    "max_tokens",
    "max_completion_tokens",
)


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    base_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s@?#/][^\s@?#]*$",
        description="The endpoint's URL before `/chat/completions`.",
    )
    name: str = Field(default="default", description="The model's name at the endpoint.")
    api_key: SecretStr | None = Field(default=None, description="The bearer token for the endpoint.")
    command: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None,
        description="In place of `base_url`: a program, as a list of words, that reads the request on its "
        "standard input and prints the answer. It gets no `CLAWNODE_` or `AWS_` variable.",
    )
    timeout_s: float = Field(
        default=120,
        gt=0,
        allow_inf_nan=False,
        description="The time for one answer, with any wait for a rate limit. A model on a CPU, or one that "
        "thinks at length, may need much more.",
    )
    context_tokens: int = Field(
        default=USUAL_CONTEXT_TOKENS,
        ge=2048,
        description="The model's context. A longer paper is sent in parts. Set it no higher than the truth, "
        "as some endpoints cut a request without saying so.",
    )
    temperature: float | None = Field(
        default=None, ge=0, allow_inf_nan=False, description="Sent only if set, as some models refuse it."
    )
    max_tokens: int | None = Field(
        default=None, ge=1, description="A cap on each answer, with its thinking. Sent only if set."
    )
    max_completion_tokens: int | None = Field(
        default=None, ge=1, description="The same cap, under the name that OpenAI's reasoning models want."
    )
    extra: dict[str, Any] = Field(
        default={},
        description="Further fields for each request, such as `reasoning_effort`. In the environment, give "
        "one JSON object.",
    )
    tokens_per_day: int = Field(
        default=1_000_000,
        ge=0,
        description="A judge's budget for each UTC day, shared by reviews, challenges and `check`. Under "
        "`model` it is an error: give the command `--max-tokens`.",
    )

    @field_validator("extra")
    @classmethod
    def _can_be_sent(cls, extra: dict[str, Any]) -> dict[str, Any]:
        if taken := [name for name in _NOT_EXTRA if name in extra]:
            raise ValueError(f"{taken[0]} has a setting of its own, or is chosen by clawnode")
        try:
            json.dumps(extra, allow_nan=False)
        except TypeError:
            raise ValueError("JSON has no dates or times: put them in quotes") from None
        return extra

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        if (self.base_url is None) == (self.command is None):
            raise ValueError("give either base_url or command")
        if self.max_tokens and self.max_completion_tokens:
            raise ValueError("give max_tokens or max_completion_tokens, and not both")
        return self

    @property
    def cap(self) -> int | None:
        return self.max_tokens or self.max_completion_tokens

    @property
    def remedy_for_a_cut(self) -> str:
        if self.cap:
            return "Raise or remove its cap, which its thinking counts against"
        return "Give the model a longer context, or raise the endpoint's own cap with `max_tokens`"

    @property
    def request_fields(self) -> dict[str, Any]:
        """What the user has chosen to send with each question."""
        named = {"temperature", "max_tokens", "max_completion_tokens"}
        return self.model_dump(include=named, exclude_none=True) | self.extra
