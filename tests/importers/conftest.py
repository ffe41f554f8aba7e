import pytest

from tests.importers.sampling import Producers


@pytest.fixture
def producers(sandbox_url):
    return Producers(sandbox_url)
