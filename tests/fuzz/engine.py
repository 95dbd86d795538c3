"""Runs one harness under atheris: python -m tests.fuzz.engine NAME FOLDER [libFuzzer's flags]."""

import hashlib
import importlib
import random
import sys
import traceback
from pathlib import Path

import atheris

from tests.fuzz.material import as_bytes

PACKAGES = ["protocol", "consensus", "storage", "verify", "node", "cli"]
# Longer inputs are slower to try and reach little more. The pump tries the long ones.
MAX_BYTES = 4096
TIMEOUT_S = 25


def main(name, folder, *flags):
    harness = importlib.import_module(f"tests.fuzz.{name}")
    (corpus := Path(folder, "corpus")).mkdir(parents=True, exist_ok=True)
    seeds = harness.seeds() + getattr(harness, "real_seeds", list)()
    for seed in seeds:
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    spelled = ("".join(f"\\x{byte:02x}" for byte in as_bytes(word)[:60]) for word in harness.dictionary())
    Path(folder, "dictionary").write_text("".join(f'"{word}"\n' for word in spelled if word))

    def mutate(data, max_size, seed):
        mutated = harness.mutate(data, random.Random(seed), lambda part: atheris.Mutate(part, len(part) + 64))
        return mutated[:max_size]

    def target(data):
        """Keeps the first input for each fault and goes on, where libFuzzer would stop."""
        try:
            harness.target(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kept = Path(folder, f"crash-{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}")
            if not kept.exists():
                kept.write_bytes(data)
                traceback.print_exc()

    options = {
        "artifact_prefix": f"{folder}/",
        "dict": f"{folder}/dictionary",
        "max_len": getattr(harness, "MAX_BYTES", MAX_BYTES),
        "timeout": TIMEOUT_S,
        "report_slow_units": 2,
        "print_final_stats": 1,
    }
    arguments = [
        sys.argv[0],
        *(f"-{option}={value}" for option, value in options.items()),
        *flags,
        str(corpus),
    ]
    atheris.Setup(arguments, target, **{"custom_mutator": mutate} if hasattr(harness, "mutate") else {})
    atheris.Fuzz()


if __name__ == "__main__":
    # Throughout, as some parsers are imported only when they are first called.
    with atheris.instrument_imports(include=PACKAGES):
        main(*sys.argv[1:])
