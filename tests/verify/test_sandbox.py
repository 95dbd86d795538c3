"""One contract for both back ends. Every file and listener here is the test's own."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import docker
import pytest

from cli.demo.process import wait_until
from protocol.task import Budget
from verify.sandbox import choice, embedded, runtime
from verify.sandbox.choice import open_sandbox, self_test
from verify.sandbox.session import Backend, CodeFailed, SandboxTrouble

BUDGET = Budget(cpu_ms=300, memory_mb=512)


@pytest.fixture
def sandbox(backend):
    with open_sandbox(backend) as session:
        yield session


def run(sandbox, *lines, **inputs):
    """Runs the lines as an Operator's body, and returns what they leave in `found`."""
    body = "".join(f"    {line}\n" for line in ("found = None", *lines, 'return {"found": found}'))
    code = f"import ctypes, os, signal, socket, sys, time\ndef run({', '.join(inputs)}):\n{body}"
    wires = {name: f"task.{name}" for name in inputs}
    step = {"name": "s", "operator": "s", "code": code, "inputs": wires, "outputs": ["found"]}
    return sandbox.run({"steps": [step], "inputs": inputs, "outputs": {"found": "s.found"}}, BUDGET)["found"]


def test_numpy_and_the_standard_library_work(sandbox):
    lines = ["import numpy, decimal, fractions, random, hashlib", "print('chatter')"]
    lines.append("found = numpy.fft.rfft([1, 1, 1, 1]).real + numpy.random.default_rng(1).normal(0, 0, 3)")
    assert run(sandbox, *lines) == [4, 0, 0]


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
        pytest.param(["time.sleep(600)"], "stalled", id="sleeps"),
        pytest.param(["os.close(1); os.close(2)", "time.sleep(600)"], "crashed", id="hangs up"),
        pytest.param(["try: os.fork()", "except OSError: pass"], "process or a thread", id="forks"),
        pytest.param(["import threading", "threading.Thread().start()"], "process or a thread", id="threads"),
        pytest.param(["found = bytearray(2**30)"], "memory budget", id="takes memory"),
        pytest.param(
            ["kept = []", "while True: kept.append(bytes(2**24))"], "memory budget", id="hoards memory"
        ),
        pytest.param(["while True: print('x' * 10000)"], "bytes of output", id="floods output"),
        pytest.param(["found = 'x' * 2**21"], "bytes of output", id="floods its result"),
        pytest.param(["os.write(1, b'[' * 100000); os._exit(0)"], "without a result", id="forges a result"),
        pytest.param(["ctypes.string_at(0)"], "crashed", id="crashes"),
        pytest.param(["os.kill(os.getpid() - 1, 0)"], "PermissionError", id="signals"),
    ],
)
def test_an_operator_that_misbehaves_fails_alone(sandbox, lines, cause):
    with pytest.raises(CodeFailed, match=cause):
        run(sandbox, *lines)
    assert run(sandbox, "found = 6 * 7") == 42


def test_an_instance_can_read_neither_the_channel_nor_the_buffer_that_held_an_earlier_result(sandbox):
    run(sandbox, "found = 'the first result'")
    with pytest.raises(CodeFailed, match="Bad file descriptor"):
        run(sandbox, "os.read(0, 1)")
    find = ["frame = sys._getframe()", "while 'buffer' not in frame.f_locals: frame = frame.f_back"]
    assert run(sandbox, *find, "found = len(frame.f_locals['buffer'])") > 2**20
    # The parent's variable is inherited, but the memory behind it is not.
    with pytest.raises(CodeFailed, match="crashed"):
        run(sandbox, *find, "found = bytes(frame.f_locals['buffer'][:99]).hex()")


def test_the_self_test_refuses_a_back_end_that_confines_nothing():
    @contextlib.contextmanager
    def start():
        # The runner's own filter stays, and it lets any file be read. Only our probe runs here.
        command = runtime.command(str(runtime.interpreter()), str(runtime.numpy_folders()[0]))
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=runtime.ENVIRONMENT) as process:
            yield embedded._Pipes(process)

    if sys.platform != "linux":
        pytest.skip("the runner runs on Linux only")
    with pytest.raises(SandboxTrouble, match="read a file"):
        self_test(Backend("none at all", start))


def test_with_neither_back_end_the_trouble_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sandlock", None)
    with pytest.raises(
        SandboxTrouble, match=r"embedded: it needs Linux.*no Docker engine.*Install and start Docker"
    ):
        choice._tested.__wrapped__("auto")


def test_docker_leaves_no_container_behind(docker_host, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_host)
    containers = docker.DockerClient(docker_host).api.containers
    with open_sandbox("docker") as session:
        assert run(session, "found = 1") == 1
        assert containers()
    wait_until(lambda: not containers(all=True), "the container to go")
