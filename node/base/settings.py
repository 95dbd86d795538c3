"""Settings, from `config.toml` and from the environment, which wins."""

import os
import re
import shlex
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyAddress,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from node.base.addresses import parse_address
from node.base.home import Home, HomeError
from node.base.limits import Allowances, PeerLimits, TribunalSettings
from protocol.errors import explain
from protocol.fields import ANY_CASE
from protocol.invite import Address
from storage.bucket import Location
from storage.git.remote import USUAL_PUSH_MB, USUAL_PUSHES_PER_MINUTE, Remote
from storage.git.ssh import USUAL_KNOWN_HOSTS
from verify.clients.models.settings import USUAL_CONTEXT_TOKENS, ModelSettings
from verify.clients.sources.settings import SourcesSettings
from verify.lean.settings import LeanSettings
from verify.sandbox.backends import BackendChoice

USUAL_HTTP_PORT = 7340
USUAL_P2P_PORT = 7341
_SCHEDULER = re.compile(
    r"(tcp://|tls://)?(?P<host>[\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\]):(?P<port>[0-9]{1,5})/?",
    re.ASCII,
)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_default=True)


_Port = Annotated[int, Field(ge=0, le=65535)]


class Listener(_Section):
    host: IPvAnyAddress = Field(  # type: ignore[assignment]
        default="127.0.0.1",
        description="The IP address to listen on. Set `0.0.0.0` to let other machines connect.",
    )
    port: _Port | None = None

    def ports(self, usual: int) -> list[int]:
        """The ports to try, in order. Unless one is set, any free one will do."""
        return [usual, 0] if self.port is None else [self.port]


class Http(Listener):
    port: _Port | None = Field(
        default=None,
        description="The port. If unset, the node takes 7340, or any free port when that is in use.",
    )
    names: list[Annotated[str, Field(pattern=r"^[a-z0-9_.-]{1,253}$"), ANY_CASE]] = Field(
        default=[],
        description="The host names by which others reach this address, besides `localhost` and IP "
        "addresses. A request for any other name is refused.",
    )
    requests_per_s: float = Field(
        default=20,
        gt=0,
        description="The rate of requests from each IP address or IPv6 /64. Ten seconds' worth may come at "
        "once. Under `http`, this machine and trusted tokens are exempt. Behind a proxy on this "
        "machine, the caller is the last address in `X-Forwarded-For`.",
    )
    max_connections: int = Field(
        default=1024,
        ge=16,
        description="How many connections may be open, up to a quarter of the process's descriptors. "
        "A further one takes the place of an old one, which is a silent or idle one if possible.",
    )
    connections_per_address: int = Field(
        default=128,
        ge=16,
        description="How many of them one IP address or IPv6 /64 may have. `127.0.0.1`, `::1` and requests "
        "with a trusted token are exempt. Raise it behind a proxy on another address.",
    )


class Public(Http):
    host: IPvAnyAddress = Field(  # type: ignore[assignment]
        default="0.0.0.0", description="The IP address to listen on."
    )
    port: _Port | None = Field(default=None, description="The port. If unset, there is no public address.")
    max_connections: int = Field(
        default=512, ge=16, description=Http.model_fields["max_connections"].description
    )


class P2P(Listener):
    port: _Port | None = Field(
        default=None,
        description="The port. If unset, the node takes 7341, or any free port when that is in use.",
    )
    peers: list[Address] = Field(
        default=[],
        description="Multiaddrs to stay connected to, besides those in `network.json`. Each ends in "
        "`/p2p/PEER`.",
    )
    announce: list[
        Annotated[str, Field(pattern=r"^/(ip4|ip6|dns|dns4|dns6)/[0-9A-Za-z.:-]+/tcp/[0-9]{1,5}$")]
    ] = Field(
        default=[],
        description="The multiaddrs to put in invites, if others do not reach this node at the one it "
        "listens on.",
    )
    target_peers: int = Field(default=8, ge=0, description="How many peers the node dials by itself.")
    max_peers: int = Field(default=32, ge=1, description="How many peers the node keeps in all.")
    mdns: bool = Field(
        default=False, description="Find the network's nodes on this LAN, and let them find this one."
    )
    relay: bool = Field(default=False, description="Carry connections for nodes that nobody can dial.")
    relays: list[Address] = Field(
        default=[], description="The multiaddrs of relays to ask to carry this node's connections."
    )
    limits: PeerLimits = Field(
        default=PeerLimits(),
        description="What peers may cost. A peer that reaches a rate waits, and loses nothing. Two seconds' "
        "worth may be spent at once.",
    )


class Log(_Section):
    format: Annotated[Literal["text", "json"], ANY_CASE] = Field(
        default="text", description="How each log line is written."
    )
    level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] = Field(
        default="info", description="The lowest level that is logged. Libraries log only warnings and errors."
    )


class S3(_Section):
    bucket: str | None = Field(default=None, description="The bucket. Naming one turns the S3 tier on.")
    endpoint_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s@]+$",
        description="The endpoint of a service other than AWS, such as MinIO or R2.",
    )
    region: str | None = Field(default=None, description="The bucket's region.")
    prefix: str = Field(
        default="", description="What every key begins with, for a bucket that holds other things too."
    )

    @property
    def location(self) -> Location | None:
        return Location(self.bucket, self.endpoint_url, self.region, self.prefix) if self.bucket else None


class Git(_Section):
    remote: str | None = Field(
        default=None,
        description="The URL of an empty repository, for this node alone, to push the archive to.",
    )
    username: str = Field(default="git", description="The user name for an HTTP remote.")
    token: SecretStr | None = Field(default=None, description="The password or token for an HTTP remote.")
    ssh_key: str | None = Field(
        default=None,
        description="The file of a private key with no passphrase, for an SSH remote. If unset, ssh-agent "
        "and then the usual files in `~/.ssh` are tried.",
    )
    known_hosts: str = Field(default=USUAL_KNOWN_HOSTS, description="The file that lists the SSH host's key.")
    max_push_mb: int = Field(
        default=USUAL_PUSH_MB,
        ge=1,
        description="The size of one push before compression. More is split into several pushes.",
    )
    pushes_per_minute: float = Field(
        default=USUAL_PUSHES_PER_MINUTE,
        gt=0,
        description="How often the node pushes. `?wait=tiers` may have to wait for the next push. A remote "
        "that is a folder is not paced.",
    )

    @field_validator("ssh_key", "known_hosts")
    @classmethod
    def _is_absolute(cls, path: str | None) -> str | None:
        """A relative path would differ between the daemon and a command, by their working folders."""
        if path is not None and not path.startswith(("/", "~")):
            raise ValueError("give the path of a file, beginning with / or ~")
        return path

    @property
    def as_remote(self) -> Remote | None:
        return self.remote_at(self.remote) if self.remote else None

    def remote_at(self, url: str) -> Remote:
        """The user's name and the token are for the configured remote, and no other server may see them."""
        remote = Remote(
            url,
            ssh_key=self.ssh_key,
            known_hosts=self.known_hosts,
            max_push_bytes=self.max_push_mb * 2**20,
            pushes_per_minute=self.pushes_per_minute,
        )
        token = self.token.get_secret_value() if self.token else None
        return replace(remote, username=self.username, token=token) if url == self.remote else remote


class Storage(_Section):
    memory_mb: int = Field(default=64, ge=0, description="The size of the memory tier.")
    quota_mb: int | None = Field(
        default=None,
        ge=1,
        description="The most that `store/` and `archive.git/` may hold together. Strangers' records stop at "
        "80% of it. With or without it, they also stop before the disk is full.",
    )
    wait_for_tiers: bool = Field(default=False, description="Answer a write only once every tier has it.")
    scrub_interval_hours: float = Field(
        default=168,
        ge=0,
        description="The pause between the daemon's own checks of every record in every tier. 0 turns them "
        "off.",
    )
    git: Git = Field(
        default=Git(),
        description="The git remote that keeps a copy of the archive. The defaults suit GitHub.",
    )
    s3: S3 = Field(
        default=S3(),
        description="The S3 bucket that keeps a copy of every record. Credentials come from wherever boto3 "
        "finds them.",
    )


class Reviews(_Section):
    untrusted_per_s: float = Field(
        default=4,
        gt=0,
        description="How many reviews a second all proven hosts get together. Unknown hosts get as many "
        "again, and trusted hosts are not paced.",
    )


class SandboxSettings(_Section):
    backend: Annotated[BackendChoice, ANY_CASE] = Field(
        default="auto",
        description="`auto` tries `embedded` and then `docker`. With no sandbox, a validator abstains on "
        "updates.",
    )
    cluster: str | None = Field(
        default=None,
        description="The address of a Dask scheduler, such as `tls://10.0.0.2:8786`, whose workers then "
        "rerun papers and gate updates for this validator. `tcp://`, which has no TLS, is allowed only on "
        "loopback.",
    )
    tls_ca_file: str | None = Field(
        default=None,
        description="The certificate of the cluster's own authority. This path and the next two may be "
        "relative to the home.",
    )
    tls_cert: str | None = Field(
        default=None, description="The certificate that this node shows the cluster."
    )
    tls_key: str | None = Field(default=None, description="Its private key, with no passphrase.")

    @field_validator("cluster")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if not address:
            return None
        found = _SCHEDULER.fullmatch(address)
        if not found or not 0 < int(found["port"]) < 2**16:
            raise ValueError("give a scheduler's address, such as tls://10.0.0.2:8786")
        return address

    @model_validator(mode="after")
    def _is_closed_to_strangers(self) -> Self:
        if self.uses_tls and not (self.tls_ca_file and self.tls_cert and self.tls_key):
            raise ValueError("a cluster with TLS needs tls_ca_file, tls_cert and tls_key")
        if self.cluster and not self.uses_tls:
            address = parse_address(host := self.scheduler[0])
            if host != "localhost" and not (address and address.is_loopback):
                raise ValueError("a cluster that is not on loopback needs TLS, and an address with tls://")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.cluster and self.cluster.startswith("tls://"))

    @property
    def scheduler(self) -> tuple[str, int]:
        found = _SCHEDULER.fullmatch(self.cluster or "")
        assert found
        return found["host"].strip("[]"), int(found["port"])

    def tls_files(self, home: Home) -> list[Path]:
        """The authority, the certificate and the key, if the cluster has TLS."""
        files = (self.tls_ca_file, self.tls_cert, self.tls_key)
        return [home.path / os.path.expanduser(file) for file in files if file and self.uses_tls]


class AgentModel(ModelSettings):
    command: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None,
        description="In place of `base_url`: a program that reads the request on its standard input and "
        "prints the answer. Give a list of words, or one line that is split as a shell would. "
        "No shell runs it, and it gets no `CLAWNODE_` or `AWS_` variable.",
    )
    context_tokens: int = Field(
        default=USUAL_CONTEXT_TOKENS,
        ge=2048,
        description="The model's context. A quarter of it, at most 4,096 tokens, is kept for the answer, "
        "and the longest parts of a question are cut to fit.",
    )

    @field_validator("command", mode="before")
    @classmethod
    def _is_split_into_words(cls, command: object) -> object:
        return shlex.split(command) if isinstance(command, str) else command

    @field_validator("tokens_per_day")
    @classmethod
    def _is_not_set(cls, _: int) -> int:
        """Nothing would enforce the limit here, and a user must not rely on it."""
        raise ValueError("only a judge has a daily limit. An agent's command takes --max-tokens")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLAWNODE_", env_nested_delimiter="__", extra="forbid")

    http: Http = Field(
        default=Http(),
        description="The node's own HTTP address. Anyone who can reach it can read. Writing needs a token.",
    )
    public: Public = Field(
        default=Public(),
        description="A second HTTP address, at which anyone can read the pages and the API, and nobody can "
        "write.",
    )
    p2p: P2P = Field(default=P2P(), description="Where peers connect, and which peers the node looks for.")
    storage: Storage = Field(default=Storage(), description="Where records are kept.")
    tribunal: TribunalSettings = Field(
        default=TribunalSettings(), description="Agents that register themselves, and P2PCLAW's guests."
    )
    allowances: Allowances = Field(
        default=Allowances(),
        description="How much the node takes in a day from other hosts. A day's worth can be spent at once, "
        "and comes back evenly.",
    )
    reviews: Reviews = Field(default=Reviews(), description="The pace of a validator's reviews.")
    sandbox: SandboxSettings = Field(
        default=SandboxSettings(), description="Where code from papers and updates runs."
    )
    sources: SourcesSettings = Field(
        default=SourcesSettings(),
        description="The scientific databases. A validator sends them the references of each paper that it "
        "reviews.",
    )
    lean: LeanSettings = Field(
        default=LeanSettings(),
        description="Lean 4, which checks the proofs in papers. Without it, proofs stay unchecked.",
    )
    judges: Annotated[
        dict[Annotated[str, Field(pattern=r"^[\w.-]{1,40}$")], ModelSettings], Field(max_length=64)
    ] = Field(
        default={},
        description="Models that score papers, each under a name of your own. Each is sent the whole of "
        "every paper that is reviewed. A review numbers them in the order of their names.",
    )
    model: AgentModel | None = Field(
        default=None,
        description="The model that agents such as `clawnode solve` ask. Only commands read it, so a change "
        "needs no restart.",
    )
    log: Log = Field(default=Log(), description="The daemon's log.")

    @model_validator(mode="after")
    def _registration_follows_the_address(self) -> Self:
        if self.tribunal.registration is None:
            self.tribunal = self.tribunal.model_copy(update={"registration": self.http.host.is_loopback})
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(home: Home) -> Settings:
    try:
        text = home.config.read_text(encoding="utf-8-sig") if home.config.exists() else ""
        return Settings(**tomllib.loads(text))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise HomeError(f"{home.config}: {error}") from None
    except (ValidationError, SettingsError) as error:
        fault = explain(error) if isinstance(error, ValidationError) else error
        raise HomeError(f"a setting in {home.config} or in the environment is wrong: {fault}") from None
