"""Tells the operator what a node exposes, what it keeps, and whose code it runs."""

import asyncio
import ipaddress
import logging
from typing import Literal

from node.base.home import Home
from node.base.settings import Settings
from node.daemon.parts import Parts

logger = logging.getLogger(__name__)

Role = Literal["validator", "mirror", "newcomer"]

# A busy node commits hundreds of times a second, and its role changes only with the charter.
_ROLE_GAP_S = 0.25


def is_loopback(host: object) -> bool:
    return ipaddress.ip_address(str(host)).is_loopback


def announce(home: Home, settings: Settings, url: str) -> None:
    for line in (
        _http(settings, url),
        f"open {url}/ in a browser to see its papers",
        _peers(settings),
        _storage(home, settings),
    ):
        logger.info("%s", line)


def _http(settings: Settings, url: str) -> str:
    if is_loopback(host := settings.http.host):
        return f"HTTP at {url}: only this machine can reach it"
    token = "a token, which anyone can register for" if settings.tribunal.registration else "a token"
    return f"HTTP at {url}, listening on {host}: other machines can read it, and write with {token}"


def _peers(settings: Settings) -> str:
    p2p = settings.p2p
    sentences = [
        f"it listens for peers on {p2p.host}: other machines cannot connect directly, but it calls them"
        if is_loopback(p2p.host)
        else f"it listens for peers on {p2p.host}: other machines can connect"
    ]
    if p2p.relays:
        sentences.append("Other machines can also connect through the relays in p2p.relays")
    if p2p.relay:
        sentences.append("It relays connections for others")
    if p2p.mdns:
        sentences.append("It uses mDNS on the local network")
    return ". ".join(sentences)


def _storage(home: Home, settings: Settings) -> str:
    storage = settings.storage
    limit = f"up to {storage.quota_mb:,} MB" if storage.quota_mb else "until its disk is nearly full"
    sentences = [f"it stores and serves the whole network's records, others' too, in {home.path}, {limit}"]
    if bucket := storage.s3.location:
        sentences.append(f"It copies them to the bucket {bucket.bucket} at {bucket.endpoint_url or 'AWS'}")
    if remote := storage.git.as_remote:
        sentences.append(f"It pushes them to {remote}")
    return ". ".join(sentences)


async def follow_role(parts: Parts) -> None:
    """Says what this node is, and again when a charter changes that. Readies a new validator's workers."""
    said: Role | None = None
    while True:
        if (role := _role(parts)) == said:
            await parts.ingest.writer.committed()
            await asyncio.sleep(_ROLE_GAP_S)
            continue
        if role == "validator":
            await _prepare_to_validate(parts)
        elif role == "mirror":
            now = "no longer a validator, but a mirror" if said == "validator" else "a mirror"
            logger.info("this node is %s: it runs no code but what its own agents propose", now)
        else:
            logger.info("the charter has not arrived: this node will run others' code only if one names it")
        said = role


def _role(parts: Parts) -> Role:
    with parts.ingest.views() as views:
        if not views.founded:
            return "newcomer"
        return "validator" if views.is_validator(parts.ingest.key.did) else "mirror"


async def _prepare_to_validate(parts: Parts) -> None:
    examiner = parts.update_examiner
    await asyncio.gather(parts.paper_examiner.warm_up(), examiner.test_sandbox())
    if asked := [name for name in parts.sources.clients if parts.sources.is_on(name)]:
        logger.info(
            "it looks up what each paper cites, at %s. sources.enabled turns that off", ", ".join(asked)
        )
    if parts.cluster:
        logger.info("this node is a validator: it has others' code run at %s", parts.settings.sandbox.cluster)
    elif examiner.backend:
        logger.info("this node is a validator: it runs others' code in the %s sandbox", examiner.backend)
    else:
        logger.warning(
            "this node is a validator, but runs nobody's code and abstains on updates: %s",
            examiner.sandbox_error,
        )
