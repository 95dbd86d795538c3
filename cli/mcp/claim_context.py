"""What the server's user has given it for testing claims: a home, a scope and tokens for votes."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from cli.agents.investigate.memory import PersonaMemory
from cli.agents.investigate.personas import VOTERS
from cli.agents.investigate.scope import ProbeScope
from cli.agents.model_client import ModelClient, model_settings
from node.base.home import Home
from node.base.laboratory import opened


@dataclass(frozen=True)
class ClaimContext:
    home: Home
    agent: str
    scope: ProbeScope = field(default_factory=ProbeScope)
    vote_tokens: int = 0

    @property
    def persona(self) -> str:
        """No outside agent can write to the memory of the home's own personas."""
        return f"mcp:{self.agent}"

    @cached_property
    def model_client(self) -> ModelClient:
        return ModelClient(model_settings(self.home), self.vote_tokens, lambda _: None, len(VOTERS))

    @contextlib.contextmanager
    def memory(self) -> Iterator[PersonaMemory]:
        with opened(self.home) as database:
            yield PersonaMemory(database)
