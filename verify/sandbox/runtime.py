"""What a sandbox needs of this machine: the interpreter, its standard library and numpy."""

import importlib.util
import sys
import sysconfig
from pathlib import Path

from verify.sandbox import runner, warden
from verify.sandbox.session import SandboxTrouble

# One thread, because a child may start none, and the same order of sets in every run.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}


def interpreter() -> Path:
    """The real one, not a virtual environment's link to it."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def standard_library() -> Path:
    return Path(sysconfig.get_path("stdlib"))


def numpy_folders() -> list[Path]:
    """The package, and then the libraries that its wheel brings."""
    spec = importlib.util.find_spec("numpy")
    if spec is None or spec.origin is None:
        raise SandboxTrouble("numpy is not installed")
    package = Path(spec.origin).parent
    return [folder for folder in (package, package.with_name("numpy.libs")) if folder.is_dir()]


def command(python: str, *arguments: str) -> list[str]:
    """Starts the runner with no site packages, no working folder on its path and no bytecode written."""
    return [python, "-S", "-P", "-B", "-c", Path(runner.__file__).read_text(encoding="utf-8"), *arguments]


def warden_command(folder: str) -> list[str]:
    source = Path(warden.__file__).read_text(encoding="utf-8")
    return [str(interpreter()), "-S", "-P", "-B", "-c", source, folder]
