import pytest

from tests.console.visitor import Visitor
from tests.edit.support import ORDERS


@pytest.fixture
def visitor(tmp_path):
    """At an offline console, whose folder has the contract of orders."""
    (folder := tmp_path / "contracts").mkdir()
    (folder / "orders.odcs.yaml").write_text(ORDERS)
    return Visitor(folder)
