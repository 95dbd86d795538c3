"""The repositories, hosts and data that the user has allowed. Nothing that a model says can add to them."""

from collections.abc import Sequence
from pathlib import Path

import typer

from cli.agents.investigate.data import DataSet
from cli.agents.probes.observation import NotAllowed, ProbeFailed
from cli.agents.probes.repository import Repository
from cli.agents.probes.web import Web, origins_of
from cli.agents.schemas import Known


class ProbeScope:
    def __init__(
        self,
        repositories: Sequence[str] = (),
        hosts: Sequence[str] = (),
        data: DataSet | None = None,
        *,
        search_sources: bool = False,
        is_for_paper: bool = False,
    ) -> None:
        """Takes the values of --repo and --host, and refuses a bad one as wrong usage."""
        for host in hosts:
            try:
                origins_of(host)
            except ValueError as fault:
                raise typer.BadParameter(f"--host {host}: {fault}") from None
        self.web = Web(hosts)
        self.data = data or DataSet([])
        self.is_private = bool(repositories or hosts or self.data.tables)
        # Only an analysis reads data, and gives numbers that a paper can bind.
        self.has_analyses = is_for_paper or bool(self.data.tables)
        # A model that has read something private puts its words into a search.
        self.may_search_sources = search_sources or not self.is_private
        self.repositories: dict[str, Repository] = {}
        paths = sorted({_folder(one) for one in repositories})
        for path in paths:
            # By its folder's name, so that no report holds a path of this machine.
            name = path.name.removesuffix(".git") or path.parent.name
            suffix = f"-{len(self.repositories) + 1}" if name in self.repositories else ""
            self.repositories[name + suffix] = Repository(path)
        self.options = [part for path in paths for part in ("--repo", str(path))]
        self.options += [
            part for host in sorted({one.strip().lower() for one in hosts}) for part in ("--host", host)
        ]

    @property
    def known(self) -> Known:
        return {
            "repositories": list(self.repositories),
            "analyses": ["analysis"] * self.has_analyses,
            "code tests": ["code"] * (not self.has_analyses),
        }

    @property
    def described(self) -> str:
        return (
            f"Repositories that can be read: {', '.join(self.repositories) or 'none'}.\n"
            f"Addresses must begin with one of: {', '.join(self.web.origins) or 'none is allowed'}."
            + ("" if self.may_search_sources else '\nPapers can be searched for only in "node".')
            + self.data.described
        )

    def require_lookups(self) -> None:
        if self.data.tables and not self.may_search_sources:
            raise NotAllowed(
                "a look-up could send words from the data to a public database. --search-sources allows that"
            )

    def repository(self, name: str) -> Repository:
        if name not in self.repositories:
            allowed = ", ".join(self.repositories) or "none"
            raise NotAllowed(f"that repository is not allowed. --repo allows one, and these are: {allowed}")
        return self.repositories[name]


def _folder(typed: str) -> Path:
    if not (path := Path(typed).expanduser().resolve()).is_dir():
        raise typer.BadParameter(f"--repo {typed}: there is no such folder. Clone a remote repository first")
    try:
        with Repository(path).opened():
            return path
    except ProbeFailed as fault:
        raise typer.BadParameter(f"--repo {typed}: {fault}") from None
