"""The process in which a paper's code runs. It reports how each step ended, as soon as it has."""

import builtins
import contextlib
import io
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from verify.sandbox.papers.bundled_data import BundledData
from verify.sandbox.papers.cells import Cell, needed
from verify.sandbox.papers.faults import OutOfTime, is_failed_assertion, lack, line_of, message_of
from verify.sandbox.papers.rounding import order_listings
from verify.sandbox.papers.seeds import Seeds

# The node cuts it shorter.
_MAX_OUTPUT_BYTES = 2000
# Of the run's CPU time, this much is kept for the blocks after one that does not end.
_RESERVED_SHARE = 0.1
# Where each call's paths, and the folders that they are relative to, are among the arguments of its event.
_CHANGES = {"os.mkdir": [(0, 2)], "os.rmdir": [(0, 1)], "os.remove": [(0, 1)], "os.rename": [(0, 2), (1, 3)]}
_EVENTS = frozenset({*_CHANGES, "open", "sqlite3.connect", "os.system"})
_IS_CODE = {"code": True, "markdown": False, "raw": False}

_Step = dict[str, Any]


class _Output(io.RawIOBase):
    """Keeps the beginning of what is printed."""

    def __init__(self) -> None:
        self.kept = b""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        if (room := _MAX_OUTPUT_BYTES - len(self.kept)) > 0:
            self.kept += bytes(data[:room])
        return len(data)


class _Link:
    """Tells the runner what the code uses, and asks it for the changes that the filter ignores."""

    def __init__(self, descriptor: int, root: str, files: Sequence[str], packages: Sequence[str]) -> None:
        self._descriptor, self._lock = descriptor, threading.RLock()
        self._unread = {f"{root}/{name}": name for name in files}
        self._unloaded = set(packages)
        self._has_seeded = False

    def report(self, **facts: object) -> None:
        os.write(self._descriptor, json.dumps(facts).encode())

    def report_seed(self) -> None:
        if not self._has_seeded:
            self._has_seeded = True
            self.report(sets_seeds=True)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._unloaded:
            self._unloaded.discard(name)
            self.report(loaded=name)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHANGES:
            self._ask(event, [(arguments[path], arguments[folder]) for path, folder in _CHANGES[event]])
        elif event == "os.system":
            # It would only return a status, and the code would go on without the command's work.
            raise PermissionError(1, os.strerror(1))
        elif not isinstance(arguments[0], int) and not (event == "open" and arguments[2] & os.O_TRUNC):
            with contextlib.suppress(OSError):
                if name := self._unread.pop(os.path.abspath(os.fsdecode(arguments[0])), None):
                    self.report(read=name)

    def _ask(self, event: str, paths: list[tuple[Any, int]]) -> None:
        places = [
            (None, os.path.abspath(os.fsdecode(path)))
            if folder < 0
            else (os.fstat(folder).st_ino, os.fsdecode(path))
            for path, folder in paths
        ]
        with self._lock:
            os.write(self._descriptor, json.dumps([event, places]).encode())
            [number] = os.read(self._descriptor, 1)
        if number:
            raise OSError(number, os.strerror(number), os.fsdecode(paths[0][0]))


class _Display:
    """Stands in for `IPython.display`, as nothing is shown."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # Only for the paper's own import. A library that found IPython would expect all of it.
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith("<frozen"):
            frame = frame.f_back
        is_asked = name in ("IPython", "IPython.display") and frame.f_globals.get("__name__") == "__main__"
        return ModuleSpec(name, self, is_package=True) if is_asked else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        shown = ("HTML", "Image", "JSON", "Latex", "Markdown", "Math", "SVG", "clear_output")
        vars(module).update(dict.fromkeys(shown, lambda data="", *_, **__: data), display=_display)
        vars(module).update(get_ipython=lambda: None, version_info=(9, 0, 0), __version__="9.0.0")


def _display(*values: object, **_: object) -> None:
    for value in values:
        print(value)


class _Run:
    def __init__(self, job: dict[str, Any], root: str, link: _Link) -> None:
        self._job, self._root, self._link = job, root, link
        self.seeds = Seeds(job["seed_shift"], self.is_own, link.report_seed)
        self._output = _Output()
        self._stdout = io.TextIOWrapper(io.BufferedWriter(self._output), "utf-8", "replace")
        self._main = sys.modules["__main__"] = ModuleType("__main__")
        sys.stdout = self._stdout
        vars(sys).update(__stdout__=self._stdout)

    def is_own(self, file: str) -> bool:
        return file.startswith((f"{self._root}/", "<block ", "<cell "))

    def script(self, name: str) -> None:
        self._begin(path := f"{self._root}/{name}")
        try:
            with open(path, "rb") as file:
                content = file.read()
        except OSError:
            step = {"outcome": "unchecked", "reason": f"the script {name} is not among the paper's files"}
        else:
            is_notebook = name.lower().endswith(".ipynb")
            step = self._notebook(content) if is_notebook else self._step([Cell(content, path)])
        self._report(step)

    def _notebook(self, content: bytes) -> _Step:
        try:
            notebook = json.loads(content)
            language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower()
            codes = ["".join(cell["source"]) for cell in notebook["cells"] if _IS_CODE[cell["cell_type"]]]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {"outcome": "unchecked", "reason": "the notebook cannot be read: save it with Jupyter"}
        if not language.startswith("python"):
            return {
                "outcome": "unchecked",
                "reason": f"it needs {language[:40]}: the sandbox runs only Python",
            }
        _act_as_notebook()
        cells = [Cell(code, f"<cell {index + 1}>") for index, code in enumerate(codes)]
        result: _Step = {"outcome": "ran", "reason": "it ran to its end"}
        for number, cell in enumerate(cells, 1):
            step = self._step([cell])
            if step["outcome"] != "ran" and result["outcome"] == "ran":
                place = f"code cell {number}" + (f", line {step['line']}" if step["line"] else "")
                result = step | {"reason": f"{place}: {step['reason']}", "line": None}
            if step["outcome"] != "ran" and not cell.lack:
                break
        return result | {"is_substantial": any(cell.is_substantial for cell in cells)}

    def blocks(self, codes: list[str]) -> None:
        self._begin(os.path.abspath("paper.py"))
        _act_as_notebook()
        cells: list[Cell] = []
        broken: set[int] = set()
        for index, code in enumerate(codes):
            cells.append(Cell(code, f"<block {index + 1}>"))
            if (step := self._job["ended"].get(str(index))) is None:
                self._reserve_time(is_last=index == len(codes) - 1)
                step = self._step(cells, broken)
            if step["outcome"] != "ran":
                broken.add(index)
            self._report(step)

    def _begin(self, path: str) -> None:
        self._main.__file__, sys.argv = path, [os.path.relpath(path)]
        sys.path.insert(0, os.path.dirname(path))

    def _reserve_time(self, *, is_last: bool) -> None:
        def interrupt(*_: object) -> NoReturn:
            raise OutOfTime(self._job["out_of_time"])

        left_s = self._job["cpu_s"] * (1 - _RESERVED_SHARE) - time.process_time()
        signal.signal(signal.SIGPROF, interrupt)
        signal.setitimer(signal.ITIMER_PROF, 0 if is_last else max(0, left_s))

    def _step(self, cells: list[Cell], broken: set[int] | None = None) -> _Step:
        """Runs the last cell. The `broken` ones before it did not run to their ends."""
        cell = cells[-1]
        error = cell.run(vars(self._main))
        signal.setitimer(signal.ITIMER_PROF, 0)
        step: _Step = {"outcome": "unchecked", "line": None, "is_substantial": cell.is_substantial}
        if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
            return step | (
                {"reason": cell.lack} if cell.lack else {"outcome": "ran", "reason": "it ran to its end"}
            )
        step["line"] = line_of(error, cell.file)
        if reason := cell.lack or lack(error, cell.text, self._root):
            return step | {"reason": reason}
        causes = [index for index in needed(cells) if index in broken] if broken and not cell.error else []
        if isinstance(error, NameError):
            causes = [index for index in causes if {error.name, "*"} & cells[index].bound]
        if causes:
            return step | {
                "reason": f"it depends on Python block {causes[0] + 1}, which did not run to its end"
            }
        reason = ": ".join(filter(None, (type(error).__name__, message_of(error))))
        is_assertion = is_failed_assertion(error, self.is_own)
        return step | {"outcome": "failed", "reason": reason, "is_failed_assertion": is_assertion}

    def _report(self, step: _Step) -> None:
        for stream in (sys.stdout, self._stdout):
            # The code may have closed or replaced it.
            with contextlib.suppress(Exception):
                stream.flush()
        texts = {"reason": step["reason"][:2000], "output": self._output.kept.decode(errors="replace")}
        self._output.kept = b""
        for key, text in texts.items():
            # A lone surrogate is not JSON to the node.
            step[key] = text.replace(f"{self._root}/", "").encode(errors="replace").decode()
        self._link.report(step=step, is_unseeded=self.seeds.is_unseeded())


def _act_as_notebook() -> None:
    vars(builtins).update(display=_display)
    sys.meta_path.append(_Display())


def _allow_thread_pools() -> None:
    """A pool of threads makes a lock for processes too, which would need shared memory."""
    from multiprocessing.context import BaseContext

    BaseContext.Lock = lambda _: threading.Lock()  # type: ignore[method-assign, assignment, return-value]


def run(job: dict[str, Any], root: str, temporary: str, descriptor: int) -> None:
    os.chdir(f"{root}/{job['folder']}")
    os.environ.update(HOME=temporary, TMPDIR=temporary, MPLCONFIGDIR=temporary, USER="nobody")
    for name, text in job["caches"].items():
        with open(f"{temporary}/{name}", "x", encoding="utf-8") as cache:
            cache.write(text)
    # Python was started without the site module, which defines them.
    vars(builtins).update(exit=sys.exit, quit=sys.exit)
    _allow_thread_pools()
    link = _Link(descriptor, root, job["files"], job["packages"])
    paper = _Run(job, root, link)
    paper.seeds.install()
    order_listings(job["rounding"])
    sys.meta_path.insert(0, BundledData(paper.seeds.mask_for_a_seed, job["seed_shift"]))
    sys.meta_path.insert(0, link)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            link.hear(event, arguments)

    # Python looks this up at every event, such as each call of `id`, and a miss is slow.
    vars(hear).update(__cantrace__=False)
    sys.addaudithook(hear)
    if job["script"] is None:
        paper.blocks(job["blocks"])
    else:
        paper.script(job["script"])
