"""What a sandbox needs of this machine: the interpreter, its standard library and numpy."""

import importlib.util
import sys
import sysconfig
from inspect import getsource
from pathlib import Path

from verify.sandbox import contracts, runner, warden
from verify.sandbox import interpreter as job_interpreter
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
    # The sandbox cannot read this package, so the modules that the runner imports travel with it.
    modules = "".join(
        f"exec({getsource(module)!r}, vars(sys.modules.setdefault({module.__name__!r}, type(sys)('part'))))\n"
        for module in (contracts, job_interpreter)
    )
    return [python, "-S", "-P", "-B", "-c", f"import sys\n{modules}{getsource(runner)}", *arguments]


def warden_command(folder: str) -> list[str]:
    return [str(interpreter()), "-S", "-P", "-B", "-c", getsource(warden), folder]
