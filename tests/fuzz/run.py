"""Fuzzes each parser in turn, and prints what each run came to. It fails if any input is found at fault."""

import argparse
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from tests.fuzz.material import PARSERS
from tests.fuzz.pump import pump


def fuzz(name, folder, seconds):
    """Whether nothing was found."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("*-*"):
        if earlier.name.startswith("crash"):
            # It is tried again with the corpus, and found again unless it was mended.
            earlier.rename(folder / "corpus" / earlier.name)
        else:
            earlier.unlink()
    began, used = time.monotonic(), _cpu_s()
    command = [sys.executable, "-m", "tests.fuzz.engine", name, folder, f"-max_total_time={seconds}"]
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, stdout=log, stderr=log).returncode
    said = (folder / "log").read_text(errors="replace")
    progress = re.findall(r"^#(\d+)\s.* cov: (\d+)", said, re.MULTILINE) or [(0, 0)]
    print(
        f"{name}: {time.monotonic() - began:.0f} s, {_cpu_s() - used:.0f} s of CPU,"
        f" {int(progress[-1][0]):,} executions,"
        f" {progress[0][1]} edges from the corpus and {progress[-1][1]} at the end",
        flush=True,
    )
    found = sorted(folder.glob("*-*"))
    if status or found:
        print(*found, f"see {folder / 'log'}", sep="\n", flush=True)
    return not (status or found)


def _cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=PARSERS, help=", ".join(PARSERS))
    parser.add_argument("--seconds", type=int, default=600, help="for each parser")
    parser.add_argument("--folder", type=Path, default=Path(".fuzz"), help="for corpora, logs and findings")
    asked = parser.parse_args()
    passed = []
    for name in asked.names:
        passed.append(fuzz(name, asked.folder / name, asked.seconds))
        passed.append(pump(name, asked.folder / name, asked.seconds / 10))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
