import threading

from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from gatekeeper.registry.store import ContractStore
from tests.support.contracts import document, linted, prop


def test_a_slow_refresh_does_not_bring_back_an_older_version(sandbox_url):
    def register(*properties, version):
        result = linted(document(*properties, version=version))
        Registrar(Registry(sandbox_url, {})).register(Submission(result.contract, result.source, {}))

    class Overtaken(ContractStore):
        def history(self, subject):
            history = super().history(subject)
            if threading.current_thread() is not look_up:
                register(prop("id"), prop("note"), version="1.1.0")
                look_up.start()
                look_up.join(0.5)  # It only ends in time if it is allowed to overtake.
            return history

    register(prop("id"), version="1.0.0")
    catalog = ContractCatalog(Overtaken(Registry(sandbox_url, {})))
    look_up = threading.Thread(target=catalog.refresh_contract, args=["parcels"])
    catalog.refresh()
    look_up.join()
    assert [str(each.contract.version) for each in catalog.topics["parcels"].majors] == ["1.1.0"]
