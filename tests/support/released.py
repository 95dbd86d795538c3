"""Real daemons of the released program, which `make release` installs in an environment of its own."""

import json
import os
import subprocess
from pathlib import Path

from node.base.home import Home
from tests.support.daemons import Daemon
from tests.support.programs import ROOT, missing

RELEASE = ROOT / ".ci" / "tools" / "release-1"


def released_python():
    if not (RELEASE / ".venv" / "installed").exists():
        missing("the released program is not installed: run `make release`")
    # -I: neither it nor its workers may import today's code from the working folder or PYTHONPATH.
    return [str(RELEASE / ".venv" / "bin" / "python"), "-I"]


class ReleasedDaemon(Daemon):
    """Its daemon and its commands are the release's, or after `upgrade` today's."""

    is_released = True

    def command(self, *arguments):
        if not self.is_released:
            return super().command(*arguments)
        return [*released_python(), "-m", "cli", "--home", str(self.home.path), *arguments]

    def in_process(self, *arguments, **options):
        assert not self.is_released, "this process has today's code: use `cli` or `answer`"
        return super().in_process(*arguments, **options)

    def upgrade(self):
        """Stops the daemon. It next starts on the same home with today's code."""
        self.stop()
        self.is_released = False
        return self


def released_at(daemons, home, **environment):
    daemons.all.append(ReleasedDaemon(home, os.environ | environment))
    return daemons.all[-1]


def released_new(daemons, name="solo", **environment):
    """A home that does not exist yet."""
    ports = {"CLAWNODE_HTTP__PORT": "0", "CLAWNODE_P2P__PORT": "0"}
    return released_at(daemons, Home(daemons.folder / name), **ports | environment)


def released_testnet(daemons, validators, mirrors=0, **environment):
    """The daemons, not yet started, of a network that the release founded."""
    sizes = ["--validators", str(validators), "--mirrors", str(mirrors)]
    command = [*released_python(), "-m", "cli", "testnet", str(daemons.folder / "net"), *sizes, "--json"]
    written = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return [released_at(daemons, Home(Path(path)), **environment) for path in written["homes"]]
