import pytest

from tests.registry.desk import Desk
from tests.support.proxy import Proxy


@pytest.fixture
def desk(registry_url, cli, tmp_path):
    yield from _desk(registry_url, cli, tmp_path)


@pytest.fixture
def sandbox_desk(sandbox_url, cli, tmp_path):
    """For what is decided before the registry has a say."""
    yield from _desk(sandbox_url, cli, tmp_path)


def _desk(url, cli, folder):
    with Proxy(url) as proxy:
        desk = Desk(proxy, cli, folder)
        yield desk
        desk.start_over()
