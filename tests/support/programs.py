"""Outside programs and outside data. Each is skipped, with the reason, where it is absent."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.request
import uuid
from pathlib import Path

import boto3
import docker
import pytest

from cli.demo.process import wait_until
from cli.output import Failure
from storage.bucket import Location
from verify.sandbox.backends import backend_name
from verify.sandbox.session import SandboxError

ROOT = Path(__file__).parents[2]


def missing(reason):
    if os.environ.get("REQUIRE_PROGRAMS"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(command, log, **environment):
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment)
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        process.kill()
        process.wait()


def is_healthy(url):
    with contextlib.suppress(OSError):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).status == 200
    return False


@contextlib.contextmanager
def minio_at(folder, port):
    endpoint = f"http://127.0.0.1:{port}"
    command = [program("minio"), "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    environment = {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        **dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off"),
    }

    with running([*command, "--certs-dir", folder / "certs"], folder / "minio.log", **environment):
        wait_until(lambda: is_healthy(f"{endpoint}/minio/health/cluster"), "MinIO to start")
        yield endpoint


@contextlib.contextmanager
def llama_server(folder, context_tokens):
    """Its address. Its key is `test`."""
    model = os.environ.get("MODEL_GGUF") or pytest.skip("MODEL_GGUF names no model for llama-server")
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = f"--host 127.0.0.1 --port {port} --offline --no-ui -c {context_tokens} -np 1 -t 1 --api-key test"
    # On a CPU, flash attention halves the speed.
    flags += " -fa off"
    with running([program("llama-server"), "-m", model, *flags.split()], folder / "llama.log"):
        wait_until(lambda: is_healthy(f"{url}/health"), "llama-server to start")
        yield url


def new_bucket(endpoint):
    location = Location(f"test-{uuid.uuid4().hex}", endpoint)
    boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket=location.bucket)
    return location


def s3_settings(location):
    return {
        "CLAWNODE_STORAGE__S3__BUCKET": location.bucket,
        "CLAWNODE_STORAGE__S3__ENDPOINT_URL": location.endpoint_url,
    }


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_at(tmp_path_factory.mktemp("minio"), free_port()) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(minio):
    return new_bucket(minio)


def engine_folder():
    # Short, because the path of a socket is limited to about a hundred bytes.
    return tempfile.TemporaryDirectory(prefix="dk", dir="/tmp", ignore_cleanup_errors=True)


@contextlib.contextmanager
def docker_engine(folder, *, bridged=False):
    """Its address and its process. Only in a network namespace of its own may it have bridges and rules."""
    host = f"unix://{folder}/docker.sock"
    (folder / "daemon.json").write_text("{}")
    command = [program("dockerd"), "-H", host, "--bridge=none"]
    if bridged:
        command = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-", *command[:-1]]
    else:
        flags = ("iptables", "ip6tables", "ip-forward", "ip-masq", "userland-proxy")
        command += [f"--{flag}=false" for flag in flags]
    paths = {"config-file": "daemon.json", "data-root": "data", "exec-root": "exec", "pidfile": "pid"}
    command += [f"--{flag}={folder / path}" for flag, path in paths.items()]
    with running(command, folder / "log") as process:

        def has_settled():
            with contextlib.suppress(docker.errors.DockerException, OSError):
                return docker.DockerClient(host, timeout=5).ping()
            return process.poll() is not None

        with contextlib.suppress(Failure):
            wait_until(has_settled, "Docker to start")
        if process.poll() is not None or not has_settled():
            last = (folder / "log").read_text().strip().splitlines()[-1:]
            pytest.skip(f"DOCKER IS NOT TESTED: the engine will not start here: {last}")
        yield host, process


@pytest.fixture(scope="session")
def docker_host():
    """An engine of the tests' own, with no network and no images."""
    with engine_folder() as name, docker_engine(Path(name)) as (host, _):
        yield host


@pytest.fixture(scope="session")
def embedded():
    try:
        return backend_name("embedded")
    except SandboxError as trouble:
        return missing(str(trouble))


@pytest.fixture(params=["embedded", "docker"])
def backend(request, monkeypatch):
    if request.param == "docker":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("docker_host"))
        return "docker"
    return request.getfixturevalue("embedded")


def real_data(name):
    """A folder of outside data that is kept beside the real papers."""
    folder = Path(os.environ.get("REAL_PAPERS", ROOT.parent / "shared" / "data" / "papers")).parent / name
    return folder if folder.is_dir() else pytest.skip(f"no {name} beside the folder that REAL_PAPERS names")


def real_papers():
    folder = Path(os.environ.get("REAL_PAPERS", ROOT.parent / "shared" / "data" / "papers"))
    return sorted(folder.glob("*.md"))


@pytest.fixture(scope="session")
def papers():
    return real_papers() or pytest.skip("no corpus of real papers: set REAL_PAPERS to a folder of them")


def thinned(items, step):
    """For the tests that take a second or so for each item. ALL_REAL_DATA=1 gives them every one."""
    return items if os.environ.get("ALL_REAL_DATA") else items[::step]


@pytest.fixture(scope="session")
def some_papers(papers):
    return thinned(papers, 3)
