"""Readies the volumes of compose.yaml: keys, a network, a bucket and a certificate. What exists is kept."""

import asyncio
import datetime
import os
import secrets
import sys
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from node.base.home import Home, write_file
from node.base.home_files import init_home, read_network
from node.base.settings import USUAL_P2P_PORT
from node.governance.bootstrap import create_network, join_network
from protocol.charter import Policy
from protocol.identity import peer_id
from protocol.invite import Invite

_IMAGE_USER = 7340
_BUCKET = _S3_USER = "clawnode"


def _take_over(volumes: list[Path]) -> None:
    """A new volume is root's."""
    if os.geteuid() == 0:
        for volume in volumes:
            os.chown(volume, _IMAGE_USER, _IMAGE_USER)
        os.setgroups([])
        os.setgid(_IMAGE_USER)
        os.setuid(_IMAGE_USER)
    for volume in volumes:
        volume.chmod(0o700)


def ready_bucket(data: Path, secret: Path) -> None:
    # MinIO takes a folder for a bucket.
    (data / _BUCKET).mkdir(exist_ok=True)
    if not (password := secret / "password").exists():
        write_file(password, secrets.token_urlsafe(24))
    credentials = (
        f"[default]\naws_access_key_id = {_S3_USER}\naws_secret_access_key = {password.read_text()}\n"
    )
    write_file(secret / "credentials", credentials)


def ready_certificate(folder: Path) -> None:
    """The one that node0, the scheduler and the workers show each other. An image need not have openssl."""
    if (folder / "cluster.crt").exists():
        return
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=cluster")
    now = datetime.datetime.now(datetime.UTC)
    unsigned = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now, now + datetime.timedelta(days=3650)
    )
    write_file(folder / "cluster.key", key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_file(folder / "cluster.crt", unsigned.sign(key, None).public_bytes(Encoding.PEM))


async def ready_homes(homes: list[Home]) -> str:
    """Each home's folder has its service's name. A lost one joins again as a mirror, with a new key."""
    dids = [init_home(home).did for home in homes]
    addresses = [
        f"/dns4/{home.path.name}/tcp/{USUAL_P2P_PORT}/p2p/{peer_id(did)}"
        for home, did in zip(homes, dids, strict=True)
    ]
    network = next((known.network for known in map(read_network, homes) if known), None)
    if network is None:
        network, _ = await create_network(homes[0], dids[1:], Policy())
    for home in homes:
        # One that has addresses may be running.
        if (known := read_network(home)) is None or not known.addresses:
            await join_network(home, Invite(network=network, charter=network, addresses=addresses))
    return network


if __name__ == "__main__":
    data, secret, cluster, *folders = volumes = [Path(argument) for argument in sys.argv[1:]]
    _take_over(volumes)
    ready_bucket(data, secret)
    ready_certificate(cluster)
    print("the network is", asyncio.run(ready_homes([Home(folder) for folder in folders])))
