"""The browsers in which the operator has signed in. A session's token opens only the research runs."""

import secrets

from cachetools import TTLCache
from pydantic import BaseModel

from node.access.tokens import fingerprint_of
from node.base.clock import now_ms
from node.base.errors import Forbidden
from node.base.home import Home, HomeError, write_file
from node.base.home_files import new_token, read_model

CODE_MINUTES = 10
SESSION_DAYS = 30
MAX_SESSIONS = 32


class _Session(BaseModel):
    ends_ms: int
    # The system user whose browser it is, where the kernel tells.
    user: int | None


class _Stored(BaseModel):
    # By their fingerprints, the oldest first.
    sessions: dict[str, _Session] = {}


class Sessions:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._operator_token = home.operator_token.read_text(encoding="utf-8").strip()
        self._codes: TTLCache[str, bool] = TTLCache(MAX_SESSIONS, CODE_MINUTES * 60)
        try:
            stored = read_model(home.sessions, _Stored)
        except HomeError:
            # To sign in again mends it.
            stored = None
        self._sessions = stored.sessions if stored else {}

    def new_code(self) -> str:
        self._codes[fingerprint_of(code := secrets.token_urlsafe(24))] = True
        return code

    def begin(self, code: str, user: int | None) -> str:
        if not self._codes.pop(fingerprint_of(code), False):
            raise Forbidden(
                f"that link has been used, is over {CODE_MINUTES} minutes old, or is from before the node "
                "started. `clawnode sign-in` prints a new one"
            )
        token, session = new_token(), _Session(ends_ms=now_ms() + SESSION_DAYS * 86_400_000, user=user)
        self._keep(dict([*self._sessions.items(), (self._name_of(token), session)][-MAX_SESSIONS:]))
        return token

    def admits(self, token: str, user: int | None) -> bool:
        session = self._sessions.get(self._name_of(token))
        return session is not None and session.user == user and now_ms() < session.ends_ms

    def end_all(self) -> None:
        self._codes.clear()
        self._keep({})

    def _name_of(self, token: str) -> str:
        """A new operator's token ends the sessions that the old one began."""
        return fingerprint_of(f"{self._operator_token} {token}")

    def _keep(self, sessions: dict[str, _Session]) -> None:
        write_file(self._home.sessions, _Stored(sessions=sessions).model_dump_json())
        self._sessions = sessions
