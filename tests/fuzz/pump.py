"""Looks for super-linear inputs, which a fuzzer's short ones do not show, by repeating a piece of each.

python -m tests.fuzz.pump NAME FOLDER SECONDS
"""

import hashlib
import importlib
import itertools
import random
import signal
import sys
import time
from pathlib import Path

from tests.fuzz.material import as_bytes

_FIRST_BYTES = 8192
_STEP = 8
# For each of two doublings, as a check that begins at some size makes one step. A square would take 4.
_MAX_GROWTH = 2.9
# Less than this is noise.
_MIN_S = 0.1
_MAX_S = 3


class _TooLong(BaseException):
    pass


def _interrupt(*_):
    raise _TooLong


def _cpu_s(target, data):
    began = time.process_time()
    try:
        # Not the timer of the papers' own budget.
        signal.setitimer(signal.ITIMER_VIRTUAL, _MAX_S)
        target(data)
    except _TooLong:
        pass
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - began


def _repeated(words, data, rng, size):
    """A piece of the input, or a few of the dictionary's words, many times in its midst."""
    start = rng.randrange(len(data) + 1)
    end = start + rng.choice([1, 1, 2, 3, 5, 8, 20, 60, 200])
    marks = [word for word in words if len(word) == 1]
    made = b"".join(rng.choice(rng.choice([words, marks])) for _ in range(rng.randint(1, 3)))
    piece = rng.choice([data[start:end], made]) or made
    # Numbered, each is a new name, key or reference.
    is_numbered = rng.random() < 0.1
    count = size // (len(piece) + 6 * is_numbered)
    middle = b"".join(b"%06d%s" % (n, piece) for n in range(count)) if is_numbered else piece * count
    return data[:start] + middle + data[start:]


def _grown(harness, words, data, seed, size):
    def repeated(part, rng, size):
        return _repeated(words, part, rng, size)

    rng = random.Random(seed)
    return harness.pump(data, rng, size, repeated) if hasattr(harness, "pump") else repeated(data, rng, size)


def _fault(harness, words, data, seed):
    """Grows an input for as long as it stays cheap or grows faster than its size, up to the limit."""
    sizes = [min(_FIRST_BYTES, harness.LIMIT // _STEP)]
    while sizes[-1] < harness.LIMIT:
        sizes.append(min(sizes[-1] * _STEP, harness.LIMIT))
    before = None
    for size in sizes:
        grown = _grown(harness, words, data, seed, size)
        try:
            spent = _cpu_s(harness.target, grown)
        except Exception as error:
            return "crash", f"{error!r:.200}", grown
        if spent > _MIN_S:
            smaller = [_grown(harness, words, data, seed, size // part) for part in (4, 2)]
            times = [_cpu_s(harness.target, one) for one in (*smaller, grown)]
            if times[-1] >= _MAX_S or all(b > _MAX_GROWTH * a for a, b in itertools.pairwise(times)):
                return "growth", f"{times[0]:.3f} s, and {times[-1]:.3f} s at {size:,} bytes", grown
            return None
        # A square that is this small here is still small at the next size, and is looked at there.
        if before and spent < _STEP * before and spent > _MIN_S / 10:
            return None
        before = spent
    return None


def pump(name, folder, seconds):
    """Whether nothing was found."""
    harness, rng = importlib.import_module(f"tests.fuzz.{name}"), random.Random()
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    inputs = [*harness.seeds(), *(file.read_bytes() for file in (folder / "corpus").iterdir())]
    words = [as_bytes(word) for word in harness.dictionary()]
    signal.signal(signal.SIGVTALRM, _interrupt)
    used, tried, found = time.process_time(), 0, 0
    while time.process_time() - used < seconds:
        tried += 1
        if fault := _fault(harness, words, rng.choice(inputs), rng.random()):
            found += 1
            kind, what, data = fault
            (kept := folder / f"{kind}-{hashlib.sha1(data).hexdigest()[:12]}").write_bytes(data)
            print(f"{kept}: {what}", flush=True)
    print(f"{name}: {tried:,} inputs pumped in {time.process_time() - used:.0f} s of CPU", flush=True)
    return not found


if __name__ == "__main__":
    sys.exit(not pump(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])))
