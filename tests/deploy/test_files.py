"""What can be checked of the deployment files without building an image. for_real.py runs them."""

import re
import shutil
import ssl
import subprocess
import sys
import tomllib

from deploy.found import ready_bucket, ready_certificate, ready_homes
from node.base.home import Home
from node.base.home_files import read_key, read_network
from node.base.settings import load_settings
from protocol.identity import peer_id
from tests.support.containers import compose_services
from tests.support.programs import ROOT, program


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    unit = tmp_path / "clawnode.service"
    # It insists that the program exists.
    text = (ROOT / "deploy" / unit.name).read_text()
    unit.write_text(text.replace("=/opt/clawnode/bin/clawnode ", f'="{sys.executable}" '))
    analyze = program("systemd-analyze")
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    rated = subprocess.run(
        [analyze, "security", "--offline=true", "--threshold=20", unit], capture_output=True
    )
    assert rated.returncode == 0, rated.stdout.decode()


def test_systemd_has_no_complaint_about_the_timer(tmp_path):
    for unit in (ROOT / "deploy").glob("clawnode*"):
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("=/opt/clawnode/bin/clawnode ", f'="{sys.executable}" ')
        )
    command = [program("systemd-analyze"), "verify", *tmp_path.glob("clawnode-research.*")]
    verified = subprocess.run(command, capture_output=True, text=True)
    assert len(command) == 4 and verified.returncode == 0 and "clawnode" not in verified.stderr, (
        verified.stderr
    )


def test_compose_publishes_on_loopback_alone_and_its_settings_are_valid(monkeypatch, tmp_path):
    services = compose_services()
    assert [port["host_ip"] for one in services.values() for port in one.get("ports", [])] == [
        "127.0.0.1"
    ] * 4
    places = set()
    for folder in services["found"]["command"][3:]:
        service = services[name := folder.rpartition("/")[2]]
        assert {one["target"]: one["source"] for one in service["volumes"]}["/data"] == name
        for setting, value in service["environment"].items():
            monkeypatch.setenv(setting, value)
        places.add(load_settings(Home(tmp_path)).storage.s3.location)
    assert len(places - {None}) == 4


def test_the_cluster_is_a_profile_that_only_node0_can_reach(monkeypatch, tmp_path):
    def settings_of(service):
        for setting, value in service["environment"].items():
            monkeypatch.setenv(setting, value)
        return load_settings(Home(tmp_path)).sandbox

    usual = compose_services()
    assert not usual.keys() & {"scheduler", "worker"} and settings_of(usual["node0"]).cluster is None

    monkeypatch.setenv("COMPOSE_PROFILES", "cluster")
    services, members = compose_services(), {"node0", "scheduler", "worker"}
    settings = settings_of(services["node0"])
    assert settings.cluster == "tls://scheduler:8786"
    assert {name for name, one in services.items() if "cluster" in one.get("networks", {})} == members
    holders = {
        name for name, one in services.items() for held in one["volumes"] if held["source"] == "cluster"
    }
    assert holders == members | {"found"}
    flags = {f"--{name.replace('_', '-')}={file}" for name, file in settings if name.startswith("tls_")}
    for dask in (services["scheduler"], services["worker"]):
        assert "ports" not in dask and list(dask["networks"]) == ["cluster"]
        assert flags | {"--dashboard-address=127.0.0.1:0"} < set(dask["command"])

    ready_certificate(tmp_path)
    key = (tmp_path / "cluster.key").read_text()
    ready_certificate(tmp_path)
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
        tmp_path / "cluster.crt", tmp_path / "cluster.key"
    )
    assert (tmp_path / "cluster.key").read_text() == key


def test_every_package_reaches_the_image():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    admitted = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) <= set(admitted)


async def test_founding_happens_once_and_a_lost_home_joins_again(tmp_path):
    homes = [Home(tmp_path / f"node{number}") for number in range(4)]
    network = await ready_homes(homes)
    addresses = [f"/dns4/{home.path.name}/tcp/7341/p2p/{peer_id(read_key(home).did)}" for home in homes]
    assert [read_network(home).addresses for home in homes] == [addresses] * 4

    shutil.rmtree(homes[0].path)
    with homes[1].locked():
        assert await ready_homes(homes) == network
    assert {read_network(home).network for home in homes} == {network}
    assert read_network(homes[0]).addresses[1:] == addresses[1:]


def test_the_buckets_password_is_made_once(tmp_path):
    ready_bucket(tmp_path, tmp_path)
    password = (tmp_path / "password").read_text()
    ready_bucket(tmp_path, tmp_path)
    assert f"aws_secret_access_key = {password}\n" in (tmp_path / "credentials").read_text()
