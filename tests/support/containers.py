"""Builds compose.yaml's images with no image registry, and drives an engine of the tests' own."""

import json
import os
import shutil
import ssl
import subprocess
from dataclasses import dataclass

from tests.support.programs import ROOT, program

_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_OFFLINE = "CLAWNODE_SOURCES__ENABLED=false"


def output_of(*command, check=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    assert not (check and result.returncode), f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


def compose_command():
    return [program("docker-compose"), "--file", ROOT / "compose.yaml"]


def compose_services():
    """As Compose itself reads them."""
    return json.loads(output_of(*compose_command(), "config", "--format", "json"))["services"]


@dataclass
class Engine:
    host: str
    process: subprocess.Popen

    def docker(self, *arguments, **options):
        return output_of(program("docker"), "--host", self.host, *arguments, **options)

    def compose(self, *arguments, **options):
        return output_of(
            *compose_command(), *arguments, env=os.environ | {"DOCKER_HOST": self.host}, **options
        )

    def beside(self, *command, **options):
        """In the engine's network namespace, which to its containers is the host's."""
        return output_of("nsenter", "--target", self.process.pid, "--net", *command, **options)

    def build_images(self, folder):
        self._import_base(folder)
        for service in compose_services().values():
            if build := service.get("build"):
                file = os.path.join(build["context"], build["dockerfile"])
                options = ["--network=host", "--build-arg=BASE=stand-in", f"--file={file}"]
                self.docker("build", *options, f"--tag={service['image']}", build["context"])

    def _import_base(self, folder):
        """Debian with Python and micromamba stands in for both base images. Its systemd runs the unit."""
        root, packed = folder / "root", folder / "root.tar"
        packages = "--include=python3,python3-venv,ca-certificates,systemd"
        output_of(program("debootstrap"), "--variant=minbase", packages, "trixie", root)
        shutil.copy(program("micromamba"), root / "usr/local/bin")
        # The build trusts whom this machine trusts, as it may be behind a proxy.
        shutil.copyfile(ssl.get_default_verify_paths().cafile or _BUNDLE, f"{root}{_BUNDLE}")
        # No node asks a public database. The unit reads this file, and the others inherit the image's ENV.
        (root / "etc/clawnode.env").write_text(f"{_OFFLINE}\n")
        output_of("tar", "--create", "--file", packed, "--directory", root, "--exclude=./var/cache/apt", ".")
        trust = " ".join(f"{name}={_BUNDLE}" for name in ("SSL_CERT_FILE", "PIP_CERT", "MAMBA_SSL_VERIFY"))
        settings = f"PATH=/usr/local/bin:/usr/sbin:/usr/bin {trust} {_OFFLINE}"
        self.docker("import", f"--change=ENV {settings}", packed, "stand-in")
        shutil.rmtree(root)
