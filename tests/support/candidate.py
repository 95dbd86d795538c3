"""A candidate who solves the tribunal's questions from their text alone, mostly by brute force."""

import itertools
import re

KINDS = {
    "animals": "camel donkey giraffe leopard otter rabbit walrus zebra",
    "musical instruments": "banjo cello clarinet flute oboe piano trumpet violin",
    "fruits": "apricot banana cherry lemon mango melon papaya pear",
    "metals": "aluminium cobalt copper nickel platinum titanium tungsten zinc",
}
WORDS = "cold narrow late poor dry quiet empty innocent sell shallow awake lose".split()
OPPOSITES = "hot wide early rich wet loud full guilty buy deep asleep win".split()
OPPOSITE = dict(zip(WORDS + OPPOSITES, OPPOSITES + WORDS, strict=True))


def solve(text):
    (solver,) = [solver for cue, solver in SOLVERS.items() if cue in text]
    return solver(text, *map(int, re.findall(r"\d+", text)))


def answers_to(questions):
    return {one["id"]: f"The answer is {solve(one['question'])}." for one in questions}


def only(found):
    (one,) = set(found)
    return one


def values(text):
    return {name: int(value) for name, value in re.findall(r"[:;] ([^:;(]+) \((\d+)\)", text)}


def differences(terms):
    return [after - before for before, after in itertools.pairwise(terms)]


def block(text, *sides):
    layers = [[(at == 0) + (at == side - 1) for at in range(side)] for side in sides]
    faces = 0 if "no painted" in text else 1
    return sum(layers[2].count(faces - a - b) for a in layers[0] for b in layers[1])


def robot(text, *_):
    heading, place = {"north": 1j, "east": 1, "south": -1j, "west": -1}[re.search(r"faces (\w+)", text)[1]], 0
    for turn, metres in re.findall(r"turns (\w+) and goes (\d+)", text):
        heading *= 1j if turn == "left" else -1j
        place += heading * int(metres)
    return int(abs(place.real) + abs(place.imag))


def total_in_the_only_world(text, fits):
    worth = values(text)
    worlds = (dict(zip(worth, on, strict=True)) for on in itertools.product([False, True], repeat=len(worth)))
    (world,) = filter(fits, worlds)
    return sum(worth[name] for name in worth if world[name])


def knights(text, *_):
    known = re.search(r"\. (\w+) is a knight\.", text)[1]
    claims = re.findall(r"(\w+) says that (\w+) is a (\w+)", text)
    return total_in_the_only_world(
        text, lambda is_: is_[known] and all(is_[a] == (is_[b] == (c == "knight")) for a, b, c in claims)
    )


def lamps(text, *_):
    facts, rules = re.findall(r"Lamp (.) is (\w+)", text), re.findall(r"If (.) is on, then (.) is on", text)
    return total_in_the_only_world(
        text,
        lambda on: all(on[a] == (b == "on") for a, b in facts) and all(on[b] for a, b in rules if on[a]),
    )


def of_a_kind(text, *_):
    kind = KINDS[re.search(r"values of the ([a-z ]+)\?", text)[1]].split()
    return sum(value for word, value in values(text).items() if word in kind)


def of_oneself(text, *_):
    untrue = re.compile("heartbeat|water|never wrong|hospital|future")
    return sum(value for statement, value in values(text).items() if not untrue.search(statement))


def derivative(_, a, m, b, n, c, x):
    # The complex step: exact enough, and no rule of differentiation.
    z = complex(x, 1e-9)
    return round((a * z**m + b * z**n + c * z).imag * 1e9)


def dna(_, pairs, adenines):
    return sum({"A": 2, "G": 3}[base] for base in ("A" * adenines).ljust(pairs, "G"))


SOLVERS = {
    "A sequence begins": lambda _, *t: 2 * t[-1] - t[-2] + only(differences(differences(t))),
    "take turns": lambda _, *t: t[-2] + only(differences(t[len(t) % 2 :: 2])),
    **{f"values of the {kind}": of_a_kind for kind in KINDS},
    "opposites": lambda text, *_: sum(values(text)[OPPOSITE[word]] for word in re.findall(r'"(\w+)"', text)),
    "painted": block,
    "robot": robot,
    "what is x": lambda _, a, b, c, d: only(x for x in range(d) if a * x + b == c * x + d),
    "divisible": lambda _, low, top, a, b: sum(n % a == 0 or n % b == 0 for n in range(low, top + 1)),
    "Knights": knights,
    "Each lamp": lamps,
    "true of you": of_oneself,
    "A bat": lambda _, both, gap: only(ball for ball in range(both) if ball + (ball + gap) == both),
    "farmer": lambda _, sheep, goats, a, b: sheep + goats - (sheep - a) - (goats - b),
    "In Python": lambda _, n, *inner: len([(i, j) for i in range(n) for j in range(*inner)]),
    "neural": lambda _, *layers: sum(a * b for a, b in itertools.pairwise(layers)) + sum(layers[1:]),
    "derivative": derivative,
    "RSA": lambda _, p, q, e, message: message**e % (p * q),
    "DNA": dna,
    "resistors": lambda _, amperes, *ohms: sum(amperes * one * amperes for one in ohms),
}
