"""The manifests, against Kubernetes' schemas and against the product."""

from pathlib import PurePosixPath

import kubernetes_validate
import pytest

from gatekeeper import __version__
from gatekeeper.cli.commands.run import _SHUTDOWN_SECONDS
from gatekeeper.kafka.clients import Clients
from gatekeeper.registry.client import Registry
from gatekeeper.settings import load_settings
from tests.deploy.files import IMAGE, KUBERNETES, parse_command, read_yaml, settings_in_container

pytestmark = pytest.mark.slow

KUSTOMIZATION = read_yaml(KUBERNETES / "kustomization.yaml")
FILES = [*KUSTOMIZATION["resources"], "secret.example.yaml"]
MANIFESTS = {each["kind"]: each for each in (read_yaml(KUBERNETES / name) for name in FILES)}
WORKERS = MANIFESTS["StatefulSet"]["spec"]
TEMPLATE = WORKERS["template"]
POD = TEMPLATE["spec"]
(CONTAINER,) = POD["containers"]
SECRETS = MANIFESTS["Secret"]["stringData"]


def pod_settings():
    return settings_in_container(SECRETS, KUBERNETES / "gatekeeper.yaml")


@pytest.mark.parametrize("kind", ["StatefulSet", "Service", "PodDisruptionBudget", "Secret"])
def test_a_manifest_fits_the_schema_and_has_no_unknown_field(kind):
    kubernetes_validate.validate(MANIFESTS[kind], "1.34", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(MANIFESTS[kind] | {"metadata": {"nmae": "x"}}, "1.34", strict=True)


def test_the_manifests_name_one_another():
    labels = TEMPLATE["metadata"]["labels"]
    (port,), (served,), (image,) = CONTAINER["ports"], MANIFESTS["Service"]["spec"]["ports"], KUSTOMIZATION["images"]

    assert MANIFESTS["Service"]["spec"]["selector"] == labels
    for kind in ("StatefulSet", "PodDisruptionBudget"):
        assert MANIFESTS[kind]["spec"]["selector"]["matchLabels"] == labels
    assert WORKERS["serviceName"] == MANIFESTS["Service"]["metadata"]["name"]
    assert served["targetPort"] == port["name"]
    assert CONTAINER["envFrom"] == [{"secretRef": {"name": MANIFESTS["Secret"]["metadata"]["name"]}}]
    assert (image["name"], image["newTag"]) == (CONTAINER["image"], __version__)


def test_the_command_reads_the_mounted_settings():
    config = PurePosixPath(parse_command(*CONTAINER["args"])["config"])
    (mount,) = (each for each in CONTAINER["volumeMounts"] if each["mountPath"] == str(config.parent))
    (volume,) = (each for each in POD["volumes"] if each["name"] == mount["name"])

    assert KUSTOMIZATION["configMapGenerator"] == [{"name": volume["configMap"]["name"], "files": [config.name]}]
    assert pod_settings().mode == "observe"


def test_the_secret_completes_options_that_the_clients_accept(sandbox_url):
    settings = pod_settings()

    assert {"security.protocol", "sasl.username", "sasl.password"} <= settings.kafka.keys()
    assert "basic.auth.user.info" in settings.registry
    Clients("", settings.kafka).producer(print)  # With no broker, it only checks the options.
    Registry(sandbox_url, settings.registry)


def test_variables_that_kubernetes_sets_for_a_service_change_nothing(monkeypatch):
    before = load_settings(KUBERNETES / "gatekeeper.yaml").model_dump()
    for name in ("PORT", "PORT_9464_TCP", "SERVICE_HOST", "SERVICE_PORT", "REGISTRY_PORT", "KAFKA_SERVICE_HOST"):
        monkeypatch.setenv(f"GATEKEEPER_{name}", "tcp://192.0.2.1:9464")

    assert load_settings(KUBERNETES / "gatekeeper.yaml").model_dump() == before


def test_each_worker_keeps_its_keys_on_a_volume_of_its_own_that_it_may_write():
    (mount,) = (each for each in CONTAINER["volumeMounts"] if each["mountPath"] == str(pod_settings().state_dir))
    (claim,) = WORKERS["volumeClaimTemplates"]
    size = int(claim["spec"]["resources"]["requests"]["storage"].removesuffix("Gi")) * 2**30

    assert mount == {"name": claim["metadata"]["name"], "mountPath": mount["mountPath"]}
    assert POD["securityContext"]["fsGroup"] == int(IMAGE["USER"][0].split(":")[1])
    assert WORKERS["podManagementPolicy"] == "Parallel"
    assert 0.8 * size >= 150 * 110e6, "the guide promises room for 110 million keys before the alert"


def test_a_worker_has_the_memory_that_it_needs_and_the_time_to_leave():
    request, limit = (int(CONTAINER["resources"][each]["memory"].removesuffix("Mi")) for each in ("requests", "limits"))

    assert 500e6 <= request * 2**20 <= limit * 2**20
    assert POD["terminationGracePeriodSeconds"] > _SHUTDOWN_SECONDS + 2


def test_the_probes_reach_the_port_and_only_readiness_waits_for_state():
    (port,) = CONTAINER["ports"]
    probes = [CONTAINER[f"{each}Probe"]["httpGet"] for each in ("startup", "liveness", "readiness")]

    assert pod_settings().listen_address == ("0.0.0.0", port["containerPort"])
    assert {probe["port"] for probe in probes} == {port["name"]}
    assert [probe["path"] for probe in probes] == ["/healthz", "/healthz", "/readyz"]
