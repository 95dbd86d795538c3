"""The packages that code in the sandbox may import. Nothing here imports one of them."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path

# Each distribution, with the name that code imports it by.
PACKAGES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "scikit-learn": "sklearn",
    "statsmodels": "statsmodels",
    "matplotlib": "matplotlib",
    "sympy": "sympy",
    "networkx": "networkx",
    "z3-solver": "z3",
}
# matplotlib's index of its own fonts, as it writes it to MPLCONFIGDIR. Making it takes a quarter of a second.
FONT_LIST = Path(__file__).with_name("fontlist-v3.11.0.json")
# Modules of these names may run a program when they are imported.
_NEVER_LOADED = {"tests", "testing", "conftest", "setup", "examples", "sandbox", "benchmarks", "isympy"}


@cache
def installed_versions() -> dict[str, str]:
    """Python's version, and that of each package of the runtime that is installed."""
    versions = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def versions_needed(codes: Iterable[str]) -> dict[str, str]:
    """Python's version, and those of the packages that these codes import, judged by their words."""
    lines = (line.partition("#")[0] for code in codes for line in code.replace("\\\n", " ").splitlines())
    statements = (set(re.findall(r"\w+", line)) for line in lines)
    words = set().union(*(one for one in statements if one & {"import", "import_module", "__import__"}))
    if "networkx" in words:
        # Its functions import these when they are called, and installing it does not bring them.
        words |= {"numpy", "scipy"}
    versions = installed_versions().items()
    return {name: version for name, version in versions if name == "python" or PACKAGES[name] in words}


@cache
def entries(*, is_whole: bool) -> tuple[Path, ...]:
    """What the packages and their dependencies put in site-packages. Unless `is_whole`, numpy's alone."""
    found: set[Path] = set()
    for package in distributions(is_whole=is_whole):
        names = {line.partition(",")[0].partition("/")[0] for line in _record(package)}
        folder = Path(str(package.locate_file(""))).resolve()
        found |= {folder / name for name in names - {"", "..", "__pycache__"}}
    return tuple(sorted(path for path in found if path.exists()))


def distributions(*, is_whole: bool) -> list[metadata.Distribution]:
    waiting = [*PACKAGES] if is_whole else ["numpy"]
    found: dict[str, metadata.Distribution] = {}
    while waiting:
        if (name := re.sub(r"[-_.]+", "-", waiting.pop()).lower()) in found:
            continue
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.distribution(name)
            required = [one for one in found[name].requires or () if "extra" not in one.partition(";")[2]]
            waiting += [re.split(r"[^\w.-]", one)[0] for one in required]
    return list(found.values())


def _record(package: metadata.Distribution) -> list[str]:
    return (package.read_text("RECORD") or "").splitlines()


@lru_cache(maxsize=256)
def modules_named(code: str) -> tuple[str, ...]:
    """The modules that the code may import, besides numpy's, judged by its words.

    The code is not parsed, as it is untrusted. A module too many only takes time to load.
    """
    lines = [line.partition("#")[0] for line in code.splitlines()]
    imported = set(re.findall(r"\w+", " ".join(line for line in lines if "import" in line)))
    words = {word for word in re.findall(r"\w+", " ".join(lines)) if word[0] != "_"} - _NEVER_LOADED
    if "networkx" in imported:
        # Its functions import these when they are called.
        imported, words = imported | {"scipy"}, words | {"sparse", "linalg"}
    tops = [path for path in entries(is_whole=True) if path.stem in imported - {"numpy"}]
    return tuple(name for path in tops for name in _modules_in(path, words))


def _modules_in(path: Path, words: set[str]) -> list[str]:
    if path.suffix == ".py":
        return [path.stem]
    if not (path / "__init__.py").exists():
        return []
    parts = sorted(part for part in path.iterdir() if part.stem in words)
    return [path.name, *(f"{path.name}.{name}" for part in parts for name in _modules_in(part, words))]


def has_bytecode() -> bool:
    """A sandbox cannot store any, so without it each run compiles all that it imports."""
    sources = [path / "__init__.py" for path in entries(is_whole=True) if path.name in PACKAGES.values()]
    return all(Path(cache_from_source(str(source))).exists() for source in sources)
