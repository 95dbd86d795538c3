"""How much a node takes from each host in a day. It is the node's own affair, so it may use a clock."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from node.indexes.views import Footing
from protocol.record import Record
from protocol.update import Update
from storage.local import Batch
from storage.rows import Rows

_DAY_MS = 24 * 3600 * 1000

_Amount = Annotated[int, Field(ge=0)]


class Allowance(BaseModel):
    """A day's worth can be spent at once, and comes back evenly. These are a trusted host's."""

    model_config = ConfigDict(extra="forbid")

    records_per_day: _Amount = 10_000
    mb_per_day: _Amount = 512
    # Each is a run of the gate on every validator, and another try at a lucky seed.
    updates_per_day: _Amount = 50


class _Proven(Allowance):
    records_per_day: _Amount = 1000
    mb_per_day: _Amount = 96
    updates_per_day: _Amount = 10


class _AllProven(Allowance):
    records_per_day: _Amount = 20_000
    mb_per_day: _Amount = 1024
    updates_per_day: _Amount = 100


class _Unknown(Allowance):
    records_per_day: _Amount = 500
    mb_per_day: _Amount = 16
    updates_per_day: _Amount = 10


class Allowances(BaseModel):
    """The settings under `allowances`."""

    model_config = ConfigDict(extra="forbid")

    trusted: Allowance = Allowance()
    proven: _Proven = _Proven()
    # One passable paper proves a key, and keys are free. So there is a bound on their sum too.
    all_proven: _AllProven = _AllProven()
    unknown: _Unknown = _Unknown()

    def accounts(self, host: str, footing: Footing) -> dict[str, Allowance]:
        """Those that a host's record is charged to, by the names that a message gives them."""
        if footing == "unknown":
            return {"all unknown hosts": self.unknown}
        if footing == "proven":
            return {f"the host {host}": self.proven, "all proven hosts": self.all_proven}
        return {f"the host {host}": self.trusted}


class _Spent(BaseModel):
    # Records, megabytes and updates, as of a time.
    amounts: tuple[float, float, float] = (0, 0, 0)
    at_ms: int = 0


def charge(batch: Batch, accounts: dict[str, Allowance], record: Record, now_ms: int) -> str | None:
    """Charges all the accounts, or none. Returns the name of one that cannot bear it."""
    rows, charged = Rows(batch, "state", "allowance", _Spent), {}
    costs = (1, len(record.raw) / 2**20, record.kind == Update.kind)
    for name, allowance in accounts.items():
        limits = (allowance.records_per_day, allowance.mb_per_day, allowance.updates_per_day)
        spent = rows.get(name) or _Spent()
        days = max(0, now_ms - spent.at_ms) / _DAY_MS
        records, mb, updates = amounts = [
            max(0, amount - days * limit) + cost
            for amount, limit, cost in zip(spent.amounts, limits, costs, strict=True)
        ]
        if any(cost and amount > limit for amount, limit, cost in zip(amounts, limits, costs, strict=True)):
            return name
        charged[name] = _Spent(amounts=(records, mb, updates), at_ms=now_ms)
    for name, spent in charged.items():
        rows[name] = spent
    return None
