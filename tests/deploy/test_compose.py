"""docker-compose.yml and the Dockerfile, as far as they can be checked without an engine."""

import json
import re
import shutil
import subprocess
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest

from gatekeeper.cli.commands.run import build_description
from tests.deploy.alerting import ALERTMANAGER
from tests.deploy.boards import PROMETHEUS
from tests.deploy.files import IMAGE, IMAGE_COMMAND, SERVICES, STAGES, parse_command, read_yaml, settings_in_container
from tests.support.tools import ROOT, program

pytestmark = pytest.mark.slow

PULLED = {name: service for name, service in SERVICES.items() if "image" in service}


def test_compose_accepts_the_file():
    if shutil.which("docker-compose"):
        compose = ["docker-compose"]
    else:
        compose = [program("docker", "install Docker with its compose plugin, or docker-compose"), "compose"]
        if subprocess.run([*compose, "version"], capture_output=True, check=False).returncode:
            program("docker-compose", "install it, or Docker's compose plugin")

    done = subprocess.run([*compose, "config", "--format=json"], cwd=ROOT, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["services"].keys() == SERVICES.keys()


def test_images_are_pinned_and_ports_stay_on_loopback():
    for image in [*(service["image"] for service in PULLED.values()), STAGES[0]["FROM"][0]]:
        assert re.search(r":v?\d+\.\d+\.\d+", image)
    assert {port.split(":")[0] for service in SERVICES.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_every_server_has_a_health_check_on_its_own_port():
    for name, service in SERVICES.items():
        if "ports" in service:
            port = "19092" if name == "kafka" else service["ports"][0].rpartition(":")[2]
            assert f":{port}" in service["healthcheck"]["test"][-1]


def test_what_is_mounted_exists():
    mounts = [volume.split(":") for service in SERVICES.values() for volume in service.get("volumes", [])]
    bound = [mount for mount in mounts if mount[0].startswith(".")]

    assert {mount[-1] for mount in bound} == {"ro"}
    assert [source for source, *_ in bound if not (ROOT / source).exists()] == []


def test_the_service_is_given_what_it_accepts_and_pointed_at_its_neighbours():
    service, kafka = SERVICES["gatekeeper"], SERVICES["kafka"]["environment"]
    parse_command(*service["command"])
    settings = settings_in_container(service["environment"])

    assert f"CONTAINERS://{settings.bootstrap_servers}" in kafka["KAFKA_ADVERTISED_LISTENERS"].split(",")
    listener = SERVICES["registry"]["environment"]["SCHEMA_REGISTRY_LISTENERS"]
    assert settings.registry_url == listener.replace("0.0.0.0", "registry")
    assert settings.listen_address == ("0.0.0.0", int(service["ports"][0].rpartition(":")[2]))


def test_the_service_keeps_its_keys_on_a_named_volume_in_a_folder_that_its_user_owns():
    service = SERVICES["gatekeeper"]
    folder, (user, group) = settings_in_container(service["environment"]).state_dir, IMAGE["USER"][0].split(":")

    assert service["volumes"] == [f"state:{folder}"]
    assert f"install --directory --owner={user} --group={group} {folder}" in IMAGE["RUN"][0]


def test_registration_succeeds_at_every_start(cli, sandbox_url):
    service = SERVICES["register"]
    source, target, _ = service["volumes"][0].split(":")
    command = [each.replace(target, str(ROOT / source)) for each in service["command"]]
    registry_url = SERVICES["gatekeeper"]["environment"]["GATEKEEPER_REGISTRY_URL"]
    assert settings_in_container(service["environment"]).registry_url == registry_url

    first, second = (cli(*command, GATEKEEPER_REGISTRY_URL=sandbox_url) for _ in range(2))

    assert (first.code, second.code) == (0, 0)
    assert "unchanged" in second.out


def test_alertmanager_reads_what_the_routes_job_writes_and_prometheus_finds_it():
    job, server = SERVICES["routes"], SERVICES["alertmanager"]
    written, read = (dict(each.split(":")[:2] for each in service["volumes"]) for service in (job, server))
    arguments = parse_command(*job["command"])
    output = Path(arguments["output"])
    (alerting,) = read_yaml(PROMETHEUS / "prometheus.yml")["alerting"]["alertmanagers"]

    assert str(arguments["file"]) == written["./deploy/alertmanager/routing.yml"]
    assert str(output.parent) == written["routes"] == str(settings_in_container(job["environment"]).state_dir)
    assert f"--config.file={read['routes']}/{output.name}" in server["command"]
    assert read_yaml(ALERTMANAGER / "routing.yml")["templates"] == [read["./deploy/alertmanager/gatekeeper.tmpl"]]
    assert alerting["static_configs"] == [{"targets": [f"alertmanager:{server['ports'][0].rpartition(':')[2]}"]}]


def test_the_image_runs_the_service_as_a_numbered_user():
    assert json.loads(IMAGE["ENTRYPOINT"][0]) == ["gatekeeper"]
    parse_command(*IMAGE_COMMAND)
    assert settings_in_container({}).listen == f"0.0.0.0:{IMAGE['EXPOSE'][0]}"
    assert int(IMAGE["USER"][0].split(":")[0]) > 0


@pytest.mark.parametrize("compiled", [True, False])
def test_the_build_passes_only_with_a_compiled_record_path(compiled, monkeypatch):
    monkeypatch.setattr("gatekeeper.formats.avro.primitives.COMPILED", compiled)
    stand_in = f"gatekeeper() {{ echo '{build_description()}'; }}"

    done = subprocess.run(["sh", "-c", f"{stand_in}; {IMAGE['RUN'][-1]}"], capture_output=True, check=False)

    assert (done.returncode == 0) is compiled


def test_the_builder_is_sent_all_that_the_package_is_built_from():
    copied = {source for line in STAGES[1]["COPY"] for source in line.split()[:-1]}
    ignores = (ROOT / ".dockerignore").read_text().splitlines()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]

    assert copied == {line[1:] for line in ignores if line.startswith("!")}
    assert all((ROOT / source).exists() for source in copied)
    for needed in (
        "pyproject.toml",
        project["project"]["readme"],
        wheel["hooks"]["custom"]["path"],
        *wheel["packages"],
    ):
        assert any(needed == source or fnmatch(needed, f"{source}/*") for source in copied)


def test_a_wrong_flag_or_variable_would_be_noticed():
    with pytest.raises(Exception, match="--grup"):
        parse_command("run", "--grup", "x")
    with pytest.raises(AssertionError):
        settings_in_container({"GATEKEEPER_BOOTSTRAP_SERVER": "kafka:9092"})
