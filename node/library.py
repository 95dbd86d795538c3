"""The promoted Skills and Operators, for agents to use again."""

from dataclasses import dataclass

from node import snapshots
from node.activation import Activation
from node.examiners import Lacking
from node.ingest import Ingest
from node.snapshots import NoSuch
from protocol.errors import Invalid
from protocol.update import Skill, Update
from protocol.workflow import Operator
from storage.cascade import Cascade


@dataclass(frozen=True)
class Entry:
    id: str
    skill: Skill
    is_active: bool


class Library:
    def __init__(self, ingest: Ingest, cascade: Cascade, activation: Activation) -> None:
        self._ingest = ingest
        self._cascade = cascade
        self._activation = activation
        # By update. Only the ledger's are asked for, so it grows no faster than the program.
        self._skills: dict[str, Skill] = {}

    async def entries(self) -> list[Entry]:
        """The network's program, in order, without those inactive updates that this node does not hold."""
        active, entries = set(self._activation.updates()), []
        with self._ingest.views() as views:
            program = snapshots.latest(views)
        for update in program:
            if skill := await self.skill(update):
                entries.append(Entry(update, skill, update in active))
            elif update in active:
                raise Lacking(
                    f"the update {update} is active here, and its record is not held. Wait for a peer "
                    "that has it, or choose an earlier snapshot with `clawnode program activate`"
                )
        return entries

    async def operator(self, name: str) -> tuple[Entry, Operator]:
        """By `NAME`, or by `NAME@ID` with enough of the update's id to tell namesakes apart."""
        wanted, _, start = (part.strip() for part in name.lower().partition("@"))
        found = [
            (entry, operator)
            for entry in await self.entries()
            for operator in entry.skill.edit.operators.values()
            if operator.name == wanted and entry.id.startswith(start)
        ]
        if not found:
            raise NoSuch(
                f"no promoted Operator is called {name[:130]!r}. `clawnode operator search` lists them"
            )
        if len(updates := dict.fromkeys(entry.id for entry, _ in found)) > 1:
            forms = ", ".join(f"{wanted}@{update}" for update in updates)
            raise Invalid(f"several promoted updates have an Operator called {wanted}. Name one of {forms}")
        return found[0]

    async def skill(self, update: str) -> Skill | None:
        """That of an update in the ledger, unless it is not held or the operator has blocked it."""
        if self._cascade.is_blocked(update):
            self._skills.pop(update, None)
        elif update not in self._skills and (record := await self._cascade.get(update)):
            self._skills[update] = record.body_as(Update).skill
        return self._skills.get(update)
