"""Why a model gave no answer."""


class NoAnswer(Exception):
    """A review publishes the message, so it holds no address and nothing that the endpoint sent."""

    def __init__(
        self,
        cause: str,
        *,
        said: str = "",
        remedy: str = "",
        is_free: bool = False,
        is_down: bool = False,
        is_passing: bool = False,
    ) -> None:
        super().__init__(cause)
        # The endpoint's own words, and what to do. Both are for the operator alone.
        self.said = said
        self.remedy = remedy
        # The model cannot have worked on it.
        self.is_free = is_free
        # Another question would fare no better.
        self.is_down = is_down
        # The same question may fare better in a moment.
        self.is_passing = is_passing

    @property
    def detail(self) -> str:
        return f"{self}: “{self.said}”" if self.said else str(self)

    @property
    def for_operator(self) -> str:
        return f"{self.detail}. {self.remedy}" if self.remedy else self.detail


class TooLong(NoAnswer):
    """The question does not fit in the model's context, or in its tokens for a minute."""

    def __init__(self, cause: str, *, said: str = "", most_tokens: int | None = None) -> None:
        remedy = "Give the model a longer context, as with OLLAMA_CONTEXT_LENGTH, or a higher rate limit"
        super().__init__(cause, said=said, remedy=remedy, is_free=True)
        # The context is no longer than this, if that is known.
        self.most_tokens = most_tokens


class FormatRefused(NoAnswer):
    """The endpoint does not take this `response_format`."""


class RateLimited(NoAnswer):
    def __init__(self, cause: str, *, said: str, wait_s: float | None) -> None:
        remedy = "Try again later, or raise `timeout_s` to wait longer"
        super().__init__(cause, said=said, remedy=remedy, is_free=True, is_down=True)
        self.wait_s = wait_s
