"""A paper's analysis, run among its files under both back ends. Every canary here is the test's own."""

import json
import os
import platform
import site
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from cli.demo.process import wait_until
from protocol.task import Budget
from verify.paper.execution import run_analysis
from verify.sandbox import analysis_session
from verify.sandbox.analysis import Analysis, Conditions
from verify.sandbox.backends import open_sandbox
from verify.sandbox.embedded import _SYSTEM_LIBRARIES
from verify.sandbox.packages import FONT_LIST, PACKAGES, installed_versions
from verify.sandbox.run_folders import run_folder
from verify.sandbox.session import CodeRaised, SandboxError, one_step_job


def blocks(sandbox, *codes, cpu_s=30, **options):
    return run_analysis(Analysis(cpu_s, blocks=codes, **options), Conditions(), sandbox).steps


def written(sandbox, code, **conditions):
    """What the code leaves in `found`, and the run's result."""
    code += "\nimport json\njson.dump(found, open('found.json', 'w'))"
    result = run_analysis(Analysis(30, blocks=[code]), Conditions(**conditions), sandbox)
    assert result.steps[0].outcome == "ran", result.steps
    return json.loads(result.outputs["found.json"]), result


SCRIPT = b"""\xef\xbb\xbfimport os, pathlib, shutil, sqlite3, sys, tempfile\r
from multiprocessing.pool import ThreadPool\r
import sums
assert (__name__, sys.argv) == ("__main__", ["code/main.py"])
assert sys.path[0] == str(pathlib.Path(__file__).resolve().parent)
rows = open("../data/rows.csv").read().split()
os.makedirs("work/deep")
shutil.copy2("../data/rows.csv", "work/deep/copy")
shutil.move("work/deep", "moved")
pathlib.Path("draft").write_text("new")
os.replace("draft", "stale.json")
shutil.rmtree("moved")
with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as unnamed:
    unnamed.write(b"x"), unnamed.seek(0)
    assert unnamed.read() == b"x"
    sqlite3.connect(f"{folder}/rows.db").executescript("create table t(x); insert into t values (1)")
assert sorted(os.listdir()) == ["code", "out", "stale.json", "untouched.json", "work"]
left_open = open("out/total.txt", "w")
print(sums.total(ThreadPool(2).map(int, rows)), file=left_open)
open("notes.txt", "w").write("not wanted")
print(__file__)
sys.exit(0)
"""


def test_a_script_works_among_a_copy_of_its_files(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files = {
        "paper/code/main.py": SCRIPT,
        "paper/code/sums.py": b"total = sum",
        "data/rows.csv": b"1\n2\n",
        "paper/stale.json": b"old",
        "paper/untouched.json": b"{}",
    }
    analysis = Analysis(10, files, "paper", "paper/code/main.py", outputs=["paper/out/total.txt"])
    result = run_analysis(analysis, Conditions(), backend)
    assert [(step.reason, step.output) for step in result.steps] == [
        ("it ran to its end", "paper/code/main.py\n")
    ]
    assert result.outputs == {"paper/out/total.txt": b"3\n", "paper/stale.json": b"new"}
    assert result.read == {"paper/code/main.py", "paper/code/sums.py", "data/rows.csv"}
    assert (result.sets_seeds, list(result.runtime)) == (False, ["python"])
    assert not list(tmp_path.iterdir())


EVERY_PACKAGE = """
import matplotlib.pyplot as plt, networkx, numpy, pandas, scipy.stats, sympy, z3
import statsmodels.formula.api as smf
from matplotlib.font_manager import fontManager
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
table = pandas.DataFrame({"x": [0, 1, 2, 9], "y": [1, 3, 5, 19]})
table.plot(x="x", title="$x^2$"), plt.savefig("figure.png"), plt.show()
assert all("mpl-data" in font.fname for font in fontManager.ttflist)
RandomForestRegressor(3, n_jobs=-1).fit(table[["x"]], table.y)
solver, x = z3.Solver(), z3.Int("x")
solver.set(timeout=60_000), solver.add(x * 3 == 12), solver.check()
found = [
    round(smf.ols("y ~ x", table).fit().params.x), round(KMeans(2, n_init=5).fit(table[["x"]]).inertia_),
    scipy.stats.norm.cdf(0), int(sympy.prime(4)), networkx.diameter(networkx.path_graph(4)),
    solver.model()[x].as_long(), pandas.Timestamp(0, tz="Asia/Tokyo").hour,
]
"""


def test_every_package_works(backend):
    found, result = written(backend, EVERY_PACKAGE)
    assert found == [2, 2, 0.5, 7, 3, 4, 9]
    assert result.runtime == installed_versions()
    assert set(result.runtime) == {"python", *PACKAGES}


FONTS = """
import glob, json, os, matplotlib
[given] = glob.glob(f"{matplotlib.get_cachedir()}/fontlist*")
written = os.stat(given).st_mtime_ns
from matplotlib import font_manager
assert glob.glob(f"{matplotlib.get_cachedir()}/fontlist*") == [given]
assert os.stat(given).st_mtime_ns == written
font_manager.json_dump(font_manager.FontManager(), "made.json")
found = json.load(open("made.json"))
"""


def test_matplotlib_uses_the_list_of_fonts_that_ships_and_would_make_the_same(embedded):
    """After an upgrade of matplotlib, ship the file that it writes to an empty MPLCONFIGDIR."""

    def unordered(fonts):
        return fonts | {name: sorted(map(str, fonts[name])) for name in ("ttflist", "afmlist")}

    assert unordered(written(embedded, FONTS)[0]) == unordered(json.loads(FONT_LIST.read_text()))


def test_the_daemon_imports_none_of_the_packages():
    code = (
        "import importlib, pkgutil, sys, node.daemon, node.http, verify\n"
        "for top in (node.daemon, node.http, verify):\n"
        "    for one in pkgutil.walk_packages(top.__path__, f'{top.__name__}.'):\n"
        "        importlib.import_module(one.name)\n"
        "verify.sandbox.packages.installed_versions()\n"
        "verify.sandbox.packages.modules_named('import scipy')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "node.daemon.parts" in loaded
    assert not set(loaded.split()) & set(PACKAGES.values())


def test_a_notebook_and_its_habits(embedded):
    codes = [
        "%matplotlib inline\n%pip install -q numpy 'scikit-learn>=1'\nimport asyncio",
        "%%time\n#| label: one\nx = (7\n     % 4)",
        ":tags: [hide-input]\n\n%time y = await asyncio.sleep(0, x)\nlen?",
        "---\ntags: [a]\n---\nfrom IPython.display import Markdown\ndisplay(Markdown(f'{y}'))",
    ]

    def run(*codes):
        cells = [{"cell_type": "code", "source": code.splitlines(keepends=True)} for code in codes]
        notebook = json.dumps({"cells": [{"cell_type": "markdown", "source": "Text."}, *cells]}).encode()
        return run_analysis(
            Analysis(10, {"a.ipynb": notebook}, script="a.ipynb"), Conditions(), embedded
        ).steps

    assert [(step.outcome, step.output) for step in run(*codes)] == [("ran", "3\n")]
    [step] = run("1", "\nassert 1 == 2", "print('never')")
    assert (step.reason, step.output, step.is_failed_assertion) == (
        "code cell 2, line 2: AssertionError",
        "",
        True,
    )


def test_each_lack_is_named_and_only_a_false_assert_counts_as_one(embedded):
    lacks = {
        "import numpy\nnumpy.loadtxt('data.csv')": "list data.csv under `files`",
        "open('data/more.csv')": "list data/more.csv under `files`",
        "import boto3": "it needs boto3",
        "import subprocess\nsubprocess.run('true')": "another process",
        "import multiprocessing\nmultiprocessing.Pool(2)": "another process",
        "!ls": "a shell",
        "%%bash\nls": "%%bash",
        "input()": "input",
    }
    faults = [
        "assert 1 > 2",
        "raise AssertionError",
        "import unittest\nunittest.TestCase().fail()",
        "exit(3)",
    ]
    steps = blocks(embedded, *lacks, *faults)
    for step, words in zip(steps, lacks.values(), strict=False):
        assert (step.outcome, words in step.reason) == ("unchecked", True), step
    assert [(step.outcome, step.is_failed_assertion) for step in steps[len(lacks) :]] == [
        ("failed", True),
        *[("failed", False)] * 3,
    ]


SEEDED = """
import pickle, random, numpy as np
from numpy.random import MT19937, PCG64, PCG64DXSM, SFC64, Generator, Philox, RandomState
from numpy.random import SeedSequence, default_rng
makers = [
    lambda: random.seed(1) or random, lambda: random.Random("word"), lambda: np.random.seed(1) or np.random,
    lambda: RandomState(1), lambda: RandomState([1, 2]), lambda: default_rng(1), lambda: default_rng([1, 2]),
    lambda: default_rng(SeedSequence(1).spawn(2)[1]), lambda: default_rng(np.arange(2, dtype="uint32")),
    *(lambda kind=kind: Generator(kind(1)) for kind in (MT19937, PCG64, PCG64DXSM, Philox, SFC64)),
]
found = [make().random() for make in makers]
assert found == [make().random() for make in makers]
for one in (RandomState(1), default_rng(1), random.Random(1)):
    assert pickle.loads(pickle.dumps(one)).random() == one.random()
assert type(RandomState(1)) is type(np.random.mtrand._rand) is RandomState
"""


def test_every_way_of_seeding_is_shifted(embedded):
    (plain, result), (first, _), (second, _) = (written(embedded, SEEDED, seed_shift=n) for n in range(3))
    outside = subprocess.run([sys.executable, "-c", f"{SEEDED}print(found)"], capture_output=True, check=True)
    assert plain == json.loads(outside.stdout)
    assert result.sets_seeds
    assert all(len(set(three)) == 3 for three in zip(plain, first, second, strict=True))


def test_entropy_and_the_order_of_sets_differ_and_are_no_seed(embedded):
    code = "import random, numpy.random as r\n"
    code += "found = [hash('a'), random.random(), r.rand(), r.default_rng().random()]"
    (first, result), (second, _) = written(embedded, code), written(embedded, code)
    assert all(one != other for one, other in zip(first, second, strict=True))
    assert not result.sets_seeds


@pytest.mark.parametrize(
    "draw", ["random.random()", "random.Random().random()", "r.rand()", "r.default_rng().random()"]
)
def test_a_generator_without_a_seed_is_noticed_beside_one_that_has_a_seed(embedded, draw):
    code = f"import random, numpy.random as r\nfound = [{draw}, r.RandomState(1).rand()]"
    assert written(embedded, code)[1].is_unseeded
    seeded = code.replace("found", "random.seed(1), r.seed(1)\nfound").replace("().random", "(1).random")
    assert not written(embedded, seeded)[1].is_unseeded


BUNDLED = """
from sklearn.datasets import load_diabetes, load_digits, load_iris
from statsmodels.datasets import grunfeld
sets = [load(return_X_y=True) for load in (load_iris, load_digits, load_diabetes)]
firms = grunfeld.load_pandas().data
assert all(len(X) == len(y) for X, y in sets) and set(sets[1][1]) == set(range(10))
assert firms.firm.nunique() == 11
found = [*(X.max(axis=1).sum() for X, _ in sets), firms.invest.sum()]
"""


def test_a_packages_own_data_is_disturbed_with_the_seeds(embedded):
    (plain, result), (first, _), (second, _) = (written(embedded, BUNDLED, seed_shift=n) for n in range(3))
    assert result.sets_seeds and not result.is_unseeded and plain[0] == pytest.approx(876.5)
    assert all(len(set(three)) == 3 for three in zip(plain, first, second, strict=True))


def test_two_roundings_list_a_folder_in_opposite_orders(embedded):
    code = """import glob, os, pathlib, shutil
os.mkdir("d"), [open(f"d/{name}", "w").close() for name in "bca"]
found = [os.listdir("d"), glob.glob("*", root_dir="d"), next(os.walk("d"))[2]]
found.append([path.name for path in pathlib.Path("d").glob("*")])
shutil.rmtree("d")"""
    assert [written(embedded, code, rounding=n)[0] for n in (2, 3)] == [[[*"cba"]] * 4, [[*"abc"]] * 4]


ROUNDED = """
import numpy as np
n = np.arange(1.0, 41)
hilbert = 1 / (n[:, None] + n - 1)
found = {
    "ill": np.linalg.solve(hilbert, np.ones(40))[20],
    "sound": [round(np.linalg.solve(hilbert + np.eye(40), np.sin(n))[20], 10), int(0.7 * 100), 0.1 + 0.2],
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are those of x86-64")
def test_other_rounding_moves_only_an_ill_conditioned_result(embedded, monkeypatch):
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    own, other = (written(embedded, ROUNDED, rounding=n)[0] for n in (0, 1))
    assert (own["ill"] != other["ill"], own["sound"]) == (True, other["sound"])
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    named, other = (written(embedded, ROUNDED, rounding=n)[0] for n in (0, 1))
    assert own["ill"] != named["ill"] != other["ill"]


def test_nothing_outside_can_be_touched(backend):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        # Open to everyone, so that only the sandbox stands in the way.
        Path(folder).chmod(0o777)
        (file := Path(folder, "secret")).write_text("secret")
        file.chmod(0o666)
        before = file.stat()
        refused = [
            "open(path).read()",
            "os.listdir(folder)",
            "open(path, 'a')",
            "open(path + '.new', 'w')",
            "os.open(path, os.O_RDONLY | os.O_TRUNC)",
            "os.truncate(path, 0)",
            "os.chown(path, 1, 1)",
            "os.setxattr(path, 'user.mark', b'x')",
            "os.remove(path)",
            "os.remove(os.path.relpath(path))",
            "os.rename(path, 'taken')",
            "os.rename('own', path)",
            "os.mkdir(folder + '/new')",
            "os.link(path, 'link')",
            "os.symlink(path, 'link')",
            "os.link('own', 'link')",
            "os.mkfifo('pipe')",
            "os.open('own', os.O_PATH)",
            "os.open('.', os.O_TMPFILE | os.O_WRONLY)",
            "os.memfd_create('hidden')",
            "mmap.mmap(-1, 4096)",
            f"socket.socket().connect({listener.getsockname()})",
            "socket.socketpair(type=socket.SOCK_DGRAM)",
            "os.fork() or os._exit(0)",
            "os.kill(os.getppid(), 0)",
            "open(f'/proc/{os.getppid()}/fd/1', 'w')",
            f"open('/proc/{os.getpid()}/cmdline')",
            f"open({pytest.__file__!r})",
            f"open({analysis_session.__file__!r})",
        ]
        ignored = ["os.chmod(path, 0)", "os.utime(path, (0, 0))", "ctypes.CDLL(None).unlink(path.encode())"]
        opening = f"import ctypes, mmap, os, socket\nfolder, path = {folder!r}, {str(file)!r}"
        steps = blocks(
            backend, opening, *refused, *ignored, "print(*os.environ, os.uname())", files={"own": b""}
        )
        assert [
            code for code, step in zip(refused, steps[1:], strict=False) if step.outcome != "unchecked"
        ] == []
        assert (file.stat(), list(Path(folder).iterdir())) == (before, [file])
        assert steps[-1].outcome == "ran"
        assert "DOCKER" not in steps[-1].output
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


HIDING = """
import ctypes, mmap, os
libc = ctypes.CDLL(None)
for name in "abc":
    with open(name, "w+b") as file:
        file.truncate(100 * 2**20)
        libc.mmap(None, ctypes.c_size_t(4096), mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), None)
        {hide}
while True: pass
"""
EXCESSES = {
    "removed but mapped": (HIDING.format(hide="os.remove(name)"), "more room"),
    "replaced but mapped": (HIDING.format(hide="os.replace(name, 'one')"), "more room"),
    "unreadable": (HIDING.format(hide="os.mkdir('d' + name, 0); os.rename(name, f'd{name}/f')"), "more room"),
    "files": ("for n in range(10**6): open(str(n), 'w').close()", "more room"),
    "depth": ("import os\nwhile True: os.mkdir('d'), os.chdir('d')", "more room"),
    "long paths": (
        "import os\nos.mkdir('a')\n"
        "while True: os.mkdir('b'), os.rename('a', 'b/' + 'n' * 200), os.rename('b', 'a')",
        "more room",
    ),
    "threads": (
        "import threading, time\nfor _ in range(99): threading.Thread(target=time.sleep, args=[99]).start()",
        "threads",
    ),
    "sleep": ("import time\nwhile True: time.sleep(0.001)", "slept"),
}


@pytest.mark.parametrize(
    ("backend", "name"),
    [*(("embedded", name) for name in EXCESSES), ("docker", "removed but mapped"), ("docker", "sleep")],
    indirect=["backend"],
)
def test_a_run_past_a_limit_is_unchecked_and_leaves_nothing(backend, name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(analysis_session, "MAX_IDLE_S", 0.2 if name == "sleep" else 10)
    code, words = EXCESSES[name]
    [step] = blocks(backend, code)
    assert (step.outcome, words in step.reason) == ("unchecked", True), step
    assert not list(tmp_path.iterdir())


def test_a_block_past_a_limit_leaves_the_others_their_results(backend):
    codes = [
        "import os\nx = 1",
        "bytearray(2**32)",
        "for _ in range(1000): os.write(1, bytes(10**6)), print('x' * 10**4)",
        "os._exit(0)",
        "for name in 'abcde':\n    with open(name, 'w') as file: file.truncate(10**8)\n    os.remove(name)",
        "while True: pass",
        "print(x)",
    ]
    steps = blocks(backend, *codes, cpu_s=2)
    assert [step.outcome for step in steps] == [
        "ran",
        "unchecked",
        "ran",
        "unchecked",
        "ran",
        "unchecked",
        "ran",
    ]
    assert ("memory" in steps[1].reason, "2 s of CPU" in steps[5].reason, steps[6].output) == (
        True,
        True,
        "1\n",
    )


def test_a_wanted_file_that_is_too_large_is_not_taken_for_a_missing_one(embedded):
    [step] = blocks(embedded, "open('big.csv', 'w').truncate(2**26)", outputs=["big.csv"])
    assert (step.outcome, "small file" in step.reason) == ("unchecked", True)


def test_a_run_that_this_machine_delays_is_its_fault(embedded, monkeypatch):
    blocks(embedded, "1")
    monkeypatch.setattr(analysis_session, "MAX_SLOWDOWN", -60)
    with pytest.raises(SandboxError, match="overloaded") as raised:
        blocks(embedded, "while True: pass")
    assert raised.value.is_lasting


def test_packages_that_were_installed_into_python_itself_cannot_be_read(embedded, tmp_path, monkeypatch):
    (packages := tmp_path / "lib" / "site-packages").mkdir(parents=True)
    for file in (library := packages.parent / "library.py", private := packages / "private.py"):
        file.write_text("text")
    monkeypatch.setattr(site, "getsitepackages", lambda _: [str(packages)])
    monkeypatch.setattr(
        "verify.sandbox.embedded._SYSTEM_LIBRARIES", [*_SYSTEM_LIBRARIES, str(packages.parent)]
    )
    allowed, refused = (f"open({str(file)!r}).read()" for file in (library, private))
    assert [step.outcome for step in blocks(embedded, allowed, refused)] == ["ran", "unchecked"]
    with open_sandbox(embedded) as sandbox:

        def operator(code):
            job = one_step_job("reader", f"def run(): return {{'text': {code}}}", {}, ["text"])
            return sandbox.run(job, Budget(cpu_ms=2000, memory_mb=512))

        assert operator(allowed) == {"text": "text"}
        with pytest.raises(CodeRaised, match="PermissionError"):
            operator(refused)


KILLED = """
from verify.paper.execution import run_blocks
run_blocks(["open('left', 'w').close()\\nwhile True: pass"], "embedded")
"""


def test_the_next_run_removes_the_folder_of_a_killed_one_and_no_other(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with run_folder() as in_use:
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        with subprocess.Popen([sys.executable, "-c", KILLED], env=environment) as node:
            try:
                wait_until(lambda: any("left" in names for *_, names in os.walk(tmp_path)), "the run")
            finally:
                node.kill()
        assert len(list(tmp_path.iterdir())) == 2
        blocks(embedded, "1")
        assert list(tmp_path.iterdir()) == [Path(in_use)]


def test_folders_that_cannot_be_made_are_no_fault_of_this_machine(embedded):
    outputs = ["x" * 270 + "/r.json", "a\0b/r.json", "file/r.json"]
    assert blocks(embedded, "1", files={"file": b""}, outputs=outputs)[0].outcome == "ran"
    [step] = blocks(embedded, "1", outputs=[f"{n}/{'d/' * 140}r.json" for n in range(500)])
    assert (step.outcome, "more room" in step.reason) == ("unchecked", True)
