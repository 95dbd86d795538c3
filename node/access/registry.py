"""Lets agents register themselves: with a name and a token, or as guests, who have no token."""

import asyncio
import unicodedata
from collections.abc import Callable
from functools import partial

from pydantic import BaseModel

from node.access import clearances, tokens
from node.access.rate_limits import RateLimit, charge, forget_refilled
from node.access.tokens import Author, TokenFile
from node.access.tribunal import open_sittings
from node.base.addresses import address_group, parse_address
from node.base.errors import Conflict, Forbidden
from node.base.home import Home
from node.base.limits import TribunalSettings
from node.store.indexes import signers
from protocol.identity import Key
from storage import schema
from storage.local import Batch, Reader
from storage.table import Rows
from storage.writer import Writer

# Of one self-registered agent. The file of each stays, so that no backup can bring the token back.
MAX_REPLACED_TOKENS = 50
_REPLACEMENTS_PER_HOUR = 10
_IDLE_MS = 24 * 3_600_000
_ASK = "Ask its operator for a token, from `clawnode agent add NAME`"


class _Guest(BaseModel):
    did: str
    name: str
    since: int


def _guests(reader: Reader) -> Rows[_Guest]:
    return Rows(reader, schema.GUESTS, _Guest)


class AgentRegistry:
    def __init__(
        self, home: Home, key: Key, writer: Writer, settings: TribunalSettings, clock: Callable[[], int]
    ) -> None:
        self._home = home
        self._key = key
        self._writer = writer
        self._settings = settings
        self._clock = clock
        self._one_at_a_time = asyncio.Lock()

    async def register(self, name: str, address: str | None) -> tuple[Author, str]:
        self.require_open()
        name = tokens.checked_name(name)
        # A name that is taken is charged too, because finding that out reads every token's file.
        await self._writer.write(partial(self._charge, address))
        async with self._one_at_a_time:
            issued = await asyncio.to_thread(tokens.issued, self._home)
            with self._writer.local.read() as txn:
                has_signed = signers.has_signed(txn, self._key.for_agent(name).did)
            if has_signed or _case_folded(name) in {_case_folded(one.name) for one in issued}:
                raise Conflict("that name is taken. Choose another, or ask the operator if it is yours")
            await self._evict_if_full(issued)
            return await asyncio.to_thread(tokens.issue, self._home, self._key, name, "self-registered")

    async def replace_token(self, author: Author, token: str) -> str:
        """The agent keeps its name, signing key, trust and clearances, and `token` is revoked."""
        if author.name is None:
            raise Forbidden("the operator's token is not an agent's key, and is not replaced over HTTP")
        if not author.trusted:
            limit = RateLimit(f"tokens/{author.key.did}", _REPLACEMENTS_PER_HOUR, "new keys for an agent")
            await self._writer.write(lambda batch: charge(batch, self._clock(), limit))
        async with self._one_at_a_time:
            if not author.trusted:
                issued = await asyncio.to_thread(tokens.issued, self._home)
                if sum(one.name == author.name for one in issued) > MAX_REPLACED_TOKENS:
                    raise Forbidden(f"this node has replaced this agent's key as often as it will. {_ASK}")
            return await asyncio.to_thread(tokens.reissue, self._home, token)

    async def register_guest(self, did: str, name: str, address: str | None) -> None:
        """A guest's first call is its registration, within the same limits."""
        self.require_open()
        async with self._one_at_a_time:
            with self._writer.local.read() as txn:
                if _guests(txn).get(did):
                    return
            await self._writer.write(partial(self._charge, address))
            await self._evict_if_full(await asyncio.to_thread(tokens.issued, self._home))
            guest = _Guest(did=did, name=name, since=self._clock())
            await self._writer.write(lambda batch: _guests(batch).__setitem__(did, guest))

    def guest_name(self, did: str) -> str | None:
        with self._writer.local.read() as txn:
            guest = _guests(txn).get(did)
        return guest.name if guest else None

    def require_open(self, remedy: str = _ASK) -> None:
        if not self._settings.registration:
            raise Forbidden(f"this node does not let agents register themselves. {remedy}")

    def _charge(self, address: str | None, batch: Batch) -> None:
        now, limits = self._clock(), self._settings.limits
        forget_refilled(batch, now)
        key = f"registrations/{address_group(parse_address(address or ''))}"
        per_hour = limits.registrations_per_address_per_hour
        in_all = RateLimit("registrations", limits.registrations_per_hour, "registrations in all")
        charge(batch, now, RateLimit(key, per_hour, "registrations from one address"), in_all)

    async def _evict_if_full(self, issued: list[TokenFile]) -> None:
        """At the cap, it forgets one idle agent. Otherwise unused names would close registration for good."""
        self_registered = [one for one in issued if one.trust == "self-registered"]
        with self._writer.local.read() as txn:
            guests = list(_guests(txn).values())
        if len(self_registered) + len(guests) < self._settings.limits.agents:
            return
        old = await asyncio.to_thread(self._registered_long_ago, self_registered)
        dids = [*(one.did for one in guests if one.since < self._clock() - _IDLE_MS), *old]
        if (idle := await self._writer.write(partial(self._forget_one_idle, dids))) is None:
            raise Forbidden(f"this node has all the self-registered agents that it takes. {_ASK}")
        if idle in old:
            # Those that it replaced go too, or its name would stay taken.
            for one in issued:
                if one == old[idle] or (one.name, one.trust) == (old[idle].name, "revoked"):
                    one.file.unlink(missing_ok=True)

    def _registered_long_ago(self, self_registered: list[TokenFile]) -> dict[str, TokenFile]:
        before_s = (self._clock() - _IDLE_MS) / 1000
        return {
            self._key.for_agent(one.name).did: one
            for one in self_registered
            if one.file.stat().st_mtime < before_s
        }

    def _forget_one_idle(self, dids: list[str], batch: Batch) -> str | None:
        now = self._clock()
        for did in dids:
            sitting = open_sittings(batch).get(did)
            is_busy = (sitting and now < sitting.expires) or clearances.has_unspent(batch, did, now)
            if not is_busy and not signers.has_signed(batch, did):
                open_sittings(batch).pop(did)
                clearances.forget_expired(batch, did, now)
                _guests(batch).pop(did)
                return did
        return None


def _case_folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
