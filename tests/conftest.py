import os
from contextlib import closing
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from gatekeeper.sandbox.servers import running_registry
from tests.support import cli as command_line
from tests.support.postgres import postgres
from tests.support.proxy import Proxy
from tests.support.servers import Kafka, apicurio
from tests.support.stage import Stage

# Seeded, so that a failure in CI is a failure everywhere.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SERVERS = {"kafka", "apicurio_url", "postgres_server"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if _SERVERS & set(item.fixturenames) or parameters.get("registry_url", "sandbox") != "sandbox":
            item.add_marker("slow")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def apicurio_url(tmp_path_factory):
    with apicurio(tmp_path_factory.mktemp("apicurio")) as url:
        yield url


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as first:
        yield first


@pytest.fixture
def database(postgres_server):
    """An empty one, on a real PostgreSQL."""
    return postgres_server.another()


@pytest.fixture
def sandbox_url():
    with running_registry() as url:
        yield url


_OTHER_REGISTRY = os.environ.get("GATEKEEPER_TEST_REGISTRY_URL")


@pytest.fixture(params=["sandbox", "apicurio", *(["other"] if _OTHER_REGISTRY else [])])
def registry_url(request):
    """Each registry in turn. The real ones are shared, so a test must use names of its own."""
    return _OTHER_REGISTRY if request.param == "other" else request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def proxy(sandbox_url):
    with Proxy(sandbox_url) as started:
        yield started


@pytest.fixture
def stage(kafka, sandbox_url, tmp_path):
    with closing(Stage(kafka, sandbox_url, tmp_path)) as made:
        yield made


@pytest.fixture
def cli(capfdbinary, tmp_path, monkeypatch):
    """Runs `gatekeeper` in this process, in an empty folder. Keyword arguments are environment variables."""
    monkeypatch.chdir(tmp_path)
    return partial(command_line.call, capfdbinary)
