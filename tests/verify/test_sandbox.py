"""One contract for both back ends. Every file and listener here is the test's own."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker
import pytest

from cli.demo.process import wait_until
from protocol.task import Budget
from verify.sandbox import backends, embedded, packages, python_runner, runtime
from verify.sandbox.backends import open_sandbox, self_test
from verify.sandbox.clocks import START_S
from verify.sandbox.session import Backend, CodeFailed, LargeBudget, SandboxError, Session, one_step_job

BUDGET = Budget(cpu_ms=300, memory_mb=512)


@pytest.fixture
def sandbox(backend):
    with open_sandbox(backend) as session:
        yield session


def run(sandbox, *lines, budget=BUDGET, **inputs):
    """Runs the lines as an Operator's body, and returns what they leave in `found`."""
    body = "".join(f"    {line}\n" for line in ("found = None", *lines, 'return {"found": found}'))
    code = f"import ctypes, os, signal, socket, sys, time\ndef run({', '.join(inputs)}):\n{body}"
    wires = {name: f"task.{name}" for name in inputs}
    step = {"name": "s", "operator": "s", "code": code, "inputs": wires, "outputs": ["found"]}
    return sandbox.run({"steps": [step], "inputs": inputs, "outputs": {"found": "s.found"}}, budget)["found"]


def test_numpy_and_the_standard_library_work(sandbox):
    lines = ["import numpy, decimal, fractions, random, hashlib", "print('chatter')"]
    lines.append("found = numpy.fft.rfft([1, 1, 1, 1]).real + numpy.random.default_rng(1).normal(0, 0, 3)")
    assert run(sandbox, *lines) == [4, 0, 0]


def test_other_packages_cost_an_instance_neither_time_nor_memory(sandbox):
    lines = [
        "import numpy, pandas, z3",
        "from sklearn.cluster import KMeans",
        "centre = KMeans(1).fit(pandas.DataFrame({'x': [1, 3]})).cluster_centers_[0, 0]",
        "found = [centre, z3.simplify(z3.IntVal(2) + 3).as_long(), hasattr(z3, 'mark'), numpy.random.rand()]",
        "z3.mark = 1",
    ]
    first, second = (run(sandbox, *lines, budget=Budget(cpu_ms=500, memory_mb=300)) for _ in range(2))
    assert first[:3] == second[:3] == [2, 5, False]
    assert first[3] == second[3]
    with pytest.raises(CodeFailed, match="memory budget"):
        run(sandbox, "import pandas", "bytearray(2**29)")
    with pytest.raises(CodeFailed, match="No module named 'boto3'"):
        run(sandbox, "import pandas, boto3")
    assert run(sandbox, "found = 'pandas' in sys.modules") is False


@pytest.mark.parametrize(
    "attempt",
    [
        "found = open(path).read()",
        "found = os.listdir(os.path.dirname(path))",
        "open(path, 'a').write('x')",
        "open(path + '.new', 'w')",
        "os.chmod(path, 0o600)",
        "os.chown(path, 1, 1)",
        "os.utime(path, (0, 0))",
        "os.truncate(path, 0)",
        "os.rename(path, path + '.new')",
        "os.unlink(path)",
        "os.setxattr(path, 'user.mark', b'x')",
    ],
)
def test_a_file_outside_cannot_be_touched(sandbox, attempt):
    # Open to everyone, so that only the sandbox stands in the way.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        file = Path(folder, "secret")
        file.write_text("secret")
        file.chmod(0o666)
        before = file.stat()
        with pytest.raises(CodeFailed, match=r"PermissionError|FileNotFoundError"):
            run(sandbox, attempt, path=str(file))
        assert (file.stat(), list(Path(folder).iterdir())) == (before, [file])


@pytest.mark.parametrize(
    ("family", "kind"), [("AF_INET", "SOCK_STREAM"), ("AF_INET", "SOCK_DGRAM"), ("AF_UNIX", "SOCK_STREAM")]
)
def test_a_listener_cannot_be_reached(sandbox, family, kind):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(getattr(socket, family), getattr(socket, kind)) as ours,
    ):
        ours.bind(("127.0.0.1", 0) if family == "AF_INET" else f"{folder}/socket")
        ours.setblocking(False)
        if kind == "SOCK_STREAM":
            ours.listen()
        with pytest.raises(CodeFailed, match="PermissionError"):
            run(
                sandbox,
                f"s = socket.socket(socket.{family}, socket.{kind})",
                f"s.connect({ours.getsockname()!r})",
                "s.send(b'x')",
            )
        with pytest.raises(BlockingIOError):
            ours.accept() if kind == "SOCK_STREAM" else ours.recv(1)


def test_no_secret_of_the_environment_gets_in(sandbox):
    assert not [
        name for name in run(sandbox, "found = list(os.environ)") if name.startswith(("AWS", "DOCKER"))
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        pytest.param(["while True: pass"], "CPU budget", id="loops"),
        pytest.param(
            ["signal.signal(signal.SIGPROF, signal.SIG_IGN)", "while True: pass"], "CPU budget", id="deaf"
        ),
        pytest.param(["time.sleep(0.01)"], "PermissionError", id="sleeps"),
        pytest.param(["import threading", "threading.Event().wait(0.01)"], "to wait", id="waits on a lock"),
        pytest.param(["open('/proc/self/fd/1').read()"], "stalled|PermissionError", id="blocks on a file"),
        pytest.param(["os.close(2); os.close(1)"], "PermissionError", id="hangs up"),
        pytest.param(["os._exit(1)"], "crashed", id="exits as a failed set-up does"),
        pytest.param(["signal.raise_signal(signal.SIGKILL)"], "PermissionError", id="kills itself"),
        pytest.param(["try: os.fork()", "except OSError: pass"], "process or a thread", id="forks"),
        pytest.param(["import threading", "threading.Thread().start()"], "process or a thread", id="threads"),
        pytest.param(["found = bytearray(2**30)"], "memory budget", id="takes memory"),
        pytest.param(
            ["kept = []", "while True: kept.append(bytes(2**24))"], "memory budget", id="hoards memory"
        ),
        pytest.param(["while True: print('x' * 10000)"], "CPU budget", id="floods output"),
        pytest.param(["found = 'x' * 2**23"], "bytes of output", id="floods its result"),
        pytest.param(["os.write(3, b'[' * 100000); os._exit(0)"], "without a result", id="forges a result"),
        pytest.param(["ctypes.string_at(0)"], "crashed", id="crashes"),
        pytest.param(["os.kill(os.getpid() - 1, 0)"], "PermissionError", id="signals"),
    ],
)
def test_an_operator_that_misbehaves_fails_alone(sandbox, lines, cause):
    with pytest.raises(CodeFailed, match=cause):
        run(sandbox, *lines)
    assert run(sandbox, "found = 6 * 7") == 42


@pytest.mark.parametrize("ending", ["1 / 0", "ctypes.string_at(0)", "while True: pass"])
def test_what_was_printed_outlives_a_failure_and_stays_out_of_its_cause(embedded, ending):
    with open_sandbox(embedded) as sandbox:
        with pytest.raises(CodeFailed) as failure:
            run(sandbox, "print('one')", "print('two\\x1b', end='', file=sys.stderr)", ending)
        assert sandbox.printed == "one\ntwo "
        assert "two" not in repr(failure.value)


def test_printing_much_fails_nothing_and_only_its_end_is_kept(sandbox):
    assert run(sandbox, "print('x ' * 5 * 10**6)", "print('end')", "found = 1") == 1
    assert re.fullmatch("…[x ]{3995}\nend\n", sandbox.printed)
    run(sandbox)
    assert sandbox.printed == ""


def test_a_large_budget_allows_more_memory_and_a_longer_result(sandbox):
    lines = ["room = bytes(3 * 2**30)", "found = [row * 5 for row in rows]"]
    rows = [[1 / 3]] * 100_000
    budget = LargeBudget(cpu_ms=600_000, memory_mb=4096)
    assert run(sandbox, *lines, budget=budget, rows=rows) == [[1 / 3] * 5] * 100_000


def test_a_run_that_computes_gives_signs_of_life():
    class Recording(embedded._PipeChannel):
        received = b""

        def receive(self):
            self.received += (more := super().receive())
            return more

    with bare_runner() as process:
        channel = Recording(process)
        with pytest.raises(CodeFailed, match="CPU budget"):
            run(Session(channel), "while True: pass", budget=Budget(cpu_ms=1200, memory_mb=512))
    assert python_runner.REPLY.unpack_from(channel.received)[0] == python_runner.WORKING


def test_every_clock_is_fixed(sandbox):
    readings = [
        "time.time()",
        "time.monotonic_ns() / 1e9",
        "time.clock_gettime(time.CLOCK_BOOTTIME)",
        "time.mktime(time.localtime())",
        "calendar.timegm(time.strptime(time.ctime()))",
        "datetime.datetime.now().timestamp()",
        "time.mktime(datetime.date.today().timetuple())",
        "numpy.datetime64('now').astype(int)",
        "numpy.datetime64('today', 's').astype(int)",
        "(uuid.uuid1().time - 0x01B21DD213814000) / 1e7",
        "logging.makeLogRecord({}).created",
        "logging._startTime",
        "ctypes.CDLL(None).time(None)",
        "os.stat('/').st_mtime",
        "os.fstat(1).st_ctime_ns / 1e9",
        "next(os.scandir(os.path.dirname(os.__file__))).stat().st_atime",
        "importlib.reload(time).time()",
        "sys.modules.pop('posix') and importlib.import_module('posix').stat('/').st_ctime",
        "sys.modules.pop('time') and importlib.import_module('time').perf_counter()",
    ]
    lines = [
        "import calendar, datetime, importlib, logging, numpy, resource, uuid",
        "used = [time.process_time(), os.times().elapsed, resource.getrusage(0).ru_utime]",
        f"found = [used, {', '.join(readings)}]",
    ]
    budget = Budget(cpu_ms=2000, memory_mb=512)
    used, *times = first = run(sandbox, *lines, budget=budget)
    assert [int(one) for one in times] == [START_S] * len(readings)
    assert max(used) < 0.01
    assert run(sandbox, *lines, budget=budget) == first
    with pytest.raises(CodeFailed, match="PermissionError"):
        run(sandbox, "open('/proc/uptime').read()")


@pytest.mark.parametrize("reading", ["time.perf_counter()", "datetime.datetime.now().timestamp()"])
def test_a_loop_with_a_deadline_ends_after_a_fixed_number_of_turns(embedded, reading):
    lines = ["import datetime", f"found, end = 0, {reading} + 0.9995", f"while {reading} < end: found += 1"]
    with open_sandbox(embedded) as sandbox:
        assert run(sandbox, *lines) == 999


def test_a_step_draws_the_same_numbers_alone_in_a_workflow_and_in_another_threads_sandbox(backend):
    code = (
        "import random, time, numpy.random as r\n"
        "makers = [lambda: random, random.Random, lambda: r, r.default_rng, r.default_rng, r.RandomState]\n"
        "def run(): return {'drawn': [time.time(), *(make().random() for make in makers)]}"
    )
    alone = one_step_job("draw", code, {}, ["drawn"])

    def drawn(job):
        with open_sandbox(backend) as sandbox:
            return sandbox.run(job, BUDGET)["drawn"]

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(drawn, [alone, alone | {"steps": alone["steps"] * 2}])
    assert first == second
    assert len(set(first)) == 7


def test_ordinary_data_science_works_and_repeats(embedded):
    lines = [
        "import numpy, pandas",
        "from sklearn.ensemble import RandomForestRegressor",
        "from sklearn.model_selection import GridSearchCV",
        "x = pandas.DataFrame({'a': range(20)})",
        "model = GridSearchCV(RandomForestRegressor(5, n_jobs=-1), {'max_depth': [3]}, cv=2, n_jobs=2)",
        "found = [model.fit(x, x.a).predict(x), x[:2], x.a[:2], numpy.int8(1), str(pandas.Timestamp.now())]",
    ]
    with open_sandbox(embedded) as sandbox:
        first, second = (run(sandbox, *lines, budget=Budget(cpu_ms=2000, memory_mb=512)) for _ in range(2))
    assert first == second
    assert first[0] == pytest.approx(range(20), abs=3)
    assert first[1:4] == [[[0], [1]], [0, 1], 1]
    assert first[4].startswith("2025-01-01 00:00:00")


def test_an_instance_cannot_read_the_channel(sandbox):
    with pytest.raises(CodeFailed, match="Bad file descriptor"):
        run(sandbox, "os.read(0, 1)")


def test_what_an_instance_inherits_does_not_depend_on_an_earlier_one(sandbox):
    look = [
        "frame, found = sys._getframe(1), {}",
        "while frame := frame.f_back:",
        "    for name, value in list(frame.f_locals.items()):",
        "        if isinstance(value, int | memoryview | bytes | bytearray) and name != 'pid':",
        "            found[f'{frame.f_code.co_name}.{name}'] = value if type(value) is int else len(value)",
    ]
    # Each child of a watcher has its own descriptors, so like places are compared.
    first = [run(sandbox, *look) for _ in range(python_runner.CHILDREN_PER_WATCHER)]
    assert first[0]
    assert run(sandbox, *look) == first[0]
    run(sandbox, "found = 'x' * 12345", budget=Budget(cpu_ms=777, memory_mb=300), given="y" * 54321)
    assert run(sandbox, *look) == first[2]
    with pytest.raises(CodeFailed):
        run(sandbox, "ctypes.string_at(0)")
    assert run(sandbox, *look) == first[4]


def test_an_operator_cannot_take_back_the_word_that_it_has_started(sandbox):
    lines = [
        "frame = sys._getframe()",
        "while 'starting' not in frame.f_locals: frame = frame.f_back",
        "watcher, word = os.getpid() - 1, frame.f_locals['starting']",
        "os.open(f'/proc/{watcher}/fd/{word}', os.O_RDONLY | os.O_NONBLOCK)",
    ]
    with pytest.raises(CodeFailed, match=r"No such|Permission denied"):
        run(sandbox, *lines)


def test_a_budget_too_small_to_start_in_is_the_tasks_own_failure(sandbox):
    step = {"name": "s", "operator": "s", "code": "bytearray(10**8)", "inputs": {}, "outputs": []}
    with pytest.raises(CodeFailed, match="budget"):
        sandbox.run({"steps": [step], "inputs": {}, "outputs": {}}, Budget(cpu_ms=1, memory_mb=16))


@contextlib.contextmanager
def bare_runner():
    """With no back end around it. Its own filter stays, which lets any file be read. Only our code runs."""
    if sys.platform != "linux":
        pytest.skip("the runner runs on Linux only")
    command = runtime.operator_runner_command(str(runtime.interpreter()), packages.entries(is_whole=False))
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=runtime.ENVIRONMENT) as process:
        try:
            yield process
        finally:
            process.kill()


def status_of(pid, name):
    with contextlib.suppress(OSError):
        return int(re.search(rf"\n{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return None


def confined_child(process):
    """The grandchild of our runner, once it has put the runner's filter on."""

    def is_it(pid):
        is_ours = status_of(status_of(pid, "PPid"), "PPid") == process.pid
        return is_ours and status_of(pid, "Seccomp_filters") == status_of(process.pid, "Seccomp_filters") + 1

    def find():
        return next(filter(is_it, (int(entry.name) for entry in Path("/proc").glob("[0-9]*"))), None)

    return wait_until(find, "the child to start")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_child_killed_from_outside_is_the_validators_fault(number):
    with bare_runner() as process, ThreadPoolExecutor() as pool:
        session = Session(embedded._PipeChannel(process))
        running = pool.submit(run, session, "while True: pass", budget=Budget(cpu_ms=2000, memory_mb=512))
        os.kill(confined_child(process), number)
        with pytest.raises(SandboxError, match="killed from outside"):
            running.result()


def test_a_child_that_is_kept_from_running_has_not_stalled():
    def wakings(pid):
        return status_of(pid, "voluntary_ctxt_switches") or 0

    with bare_runner() as process, ThreadPoolExecutor() as pool:
        session = Session(embedded._PipeChannel(process))
        lines = ["sum(range(3 * 10**7))", "found = 1"]
        running = pool.submit(run, session, *lines, budget=LargeBudget(cpu_ms=9000, memory_mb=512))
        child = confined_child(process)
        os.kill(child, signal.SIGSTOP)
        watcher = status_of(child, "PPid")
        enough = wakings(watcher) + python_runner._MAX_IDLE_TICKS + 50
        wait_until(lambda: running.done() or wakings(watcher) > enough, "the limit of a stall to pass")
        os.kill(child, signal.SIGCONT)
        assert running.result() == 1


def test_a_child_that_cannot_set_itself_up_is_the_validators_fault():
    class Garbling(embedded._PipeChannel):
        def send(self, data):
            super().send(data[:-1] + b"?" if data.startswith(b"{") else data)

    with bare_runner() as process, pytest.raises(SandboxError, match="before it ran any Operator"):
        run(Session(Garbling(process)))


def test_the_self_test_refuses_a_back_end_that_confines_nothing():
    @contextlib.contextmanager
    def start(is_whole, memory_mb):
        with bare_runner() as process:
            yield embedded._PipeChannel(process)

    with pytest.raises(SandboxError, match="read a file"):
        self_test(Backend("none at all", start, start, start))


def test_packages_are_not_loaded_where_executable_memory_is_forbidden(embedded):
    code = (
        "import ctypes\n"
        "from verify.sandbox.embedded import EMBEDDED\n"
        "from verify.sandbox.session import Session\n"
        "PR_SET_MDWE = 65\n"
        "ctypes.CDLL(None).prctl(PR_SET_MDWE, ctypes.c_ulong(1), None, None, None)\n"
        "with EMBEDDED.start(True, 1024) as channel: Session(channel).load({'z3'})"
    )
    assert (
        "MemoryDenyWriteExecute"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_with_neither_back_end_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(
        SandboxError, match=r"embedded: it needs Linux.*no Docker engine.*Install and start Docker"
    ):
        backends.tested_backend.__wrapped__("auto")


def test_docker_leaves_no_container_behind(docker_host, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_host)
    containers = docker.DockerClient(docker_host).api.containers
    with open_sandbox("docker") as session:
        assert run(session, "found = 1") == 1
        assert containers()
    wait_until(lambda: not containers(all=True), "the container to go")
