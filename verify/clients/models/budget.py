"""Counts the tokens that each model has used today. The count survives a restart."""

import contextlib
import datetime
import json
from collections import Counter
from collections.abc import Callable, Iterator


class DailyBudget:
    def __init__(self, saved: str, save: Callable[[str], None]) -> None:
        self._save = save
        self._day, self._spent = "", dict[str, int]()
        self._set_aside = Counter[str]()
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            kept = json.loads(saved)
            self._day, self._spent = (
                kept["day"],
                {name: int(tokens) for name, tokens in kept["spent"].items()},
            )

    def spent(self, model: str) -> int:
        """With what is set aside."""
        return self._today().get(model, 0) + self._set_aside[model]

    def charge(self, model: str, tokens: int) -> None:
        self._today()[model] = self._today().get(model, 0) + tokens

    @contextlib.contextmanager
    def set_aside(self, model: str, tokens: int) -> Iterator[None]:
        self._set_aside[model] += tokens
        try:
            yield
        finally:
            self._set_aside[model] -= tokens

    def save(self) -> None:
        self._save(json.dumps({"day": self._day, "spent": self._spent}))

    def _today(self) -> dict[str, int]:
        if (today := datetime.datetime.now(datetime.UTC).date().isoformat()) != self._day:
            self._day, self._spent = today, {}
        return self._spent
