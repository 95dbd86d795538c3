"""Stays connected to the peers that this node was told of."""

import asyncio
import contextlib
import logging
import random

from node.p2p.link import Link, PeerError
from protocol.invite import peer_of

logger = logging.getLogger(__name__)

_FIRST_REDIAL_S = 0.25
_LAST_REDIAL_S = 5.0
_GOSSIP_CHECK_S = 10.0


async def keep_connected(link: Link, address: str) -> None:
    peer, redial_s = peer_of(address), _FIRST_REDIAL_S
    while True:
        await link.started()
        try:
            if peer not in link.peers:
                await link.dial(address)
            if await _stays(link, peer):
                redial_s = _FIRST_REDIAL_S
                # libp2p can lose a peer's subscription when a connection is replaced, and never asks again.
                if peer not in await link.subscribers():
                    logger.warning("gossip with %s is not working, so the connection is made again", peer)
                    await link.hang_up(peer)
                continue
        except PeerError as error:
            logger.debug("%s cannot be reached: %s", address, error)
        # Uneven, so that two nodes do not keep calling each other at the same moment.
        await asyncio.sleep(redial_s * random.uniform(0.5, 1))
        redial_s = min(2 * redial_s, _LAST_REDIAL_S)


async def _stays(link: Link, peer: str) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_GOSSIP_CHECK_S):
            while peer in link.peers:
                await link.changed()
    return peer in link.peers
