"""What an idle worker asks of the registry, by a clock that the test moves."""

from concurrent.futures import Executor, Future

import pytest

from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.index import INDEX_SUBJECT
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from gatekeeper.registry.store import ContractStore
from gatekeeper.service import registry_upkeep
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.monitoring.server import Health, _answer
from gatekeeper.service.registry_upkeep import RegistryUpkeep, Round
from tests.support.contracts import document, linted, prop
from tests.support.proxy import Proxy, Reply, Request


class AtOnce(Executor):
    def __init__(self, name):
        pass

    def submit(self, call, *arguments):
        (future := Future()).set_result(call(*arguments))
        return future


class Fleet:
    def __init__(self, proxy, contracts):
        self.now, self.proxy, self.registry = (
            0.0,
            proxy,
            Registry(proxy.url, {"retries.wait.ms": 1, "retries.max.wait.ms": 1}),
        )
        self.register("1.0.0", *range(contracts))
        self.catalog = ContractCatalog(ContractStore(self.registry, lambda: self.now))
        self.catalog.refresh()
        costly = Round(0, lambda: [lambda: [self.registry.level(name) for name in "abc"]])
        self.upkeep = RegistryUpkeep(self.registry, self.catalog, Metrics(), lambda: self.now, [costly])

    def register(self, version, *numbers):
        registrar = Registrar(Registry(self.proxy.upstream, {}))
        with registrar.indexing():
            for result in (linted(document(prop("id"), topic=f"t{number}", version=version)) for number in numbers):
                registrar.register(Submission(result.contract, result.source, {}))

    def requests_in(self, seconds):
        self.proxy.requests.clear()
        for _ in range(4 * seconds):
            self.now += 0.25
            self.upkeep.advance()
        return len(self.proxy.requests)

    def version(self, number):
        return str(self.catalog.topics[f"t{number}"].majors[0].contract.version)


@pytest.fixture
def proxy(sandbox_url, monkeypatch):
    monkeypatch.setattr(registry_upkeep, "DaemonExecutor", AtOnce)
    with Proxy(sandbox_url) as started:
        yield started


@pytest.mark.parametrize("contracts", [1, 60])
def test_two_requests_a_second_are_enough_to_find_a_change_within_seconds(proxy, contracts):
    fleet = Fleet(proxy, contracts)
    assert max(fleet.requests_in(60) for _ in range(3)) <= 120
    fleet.register("1.0.1", 0, contracts - 1)
    fleet.requests_in(6)
    assert fleet.version(0) == fleet.version(contracts - 1) == "1.0.1"


def test_the_patrol_finds_a_change_that_the_index_lacks_and_goes_on_after_an_outage(proxy):
    fleet = Fleet(proxy, 3)
    proxy.hook = lambda request: Reply(503)
    assert fleet.requests_in(60) <= 120
    proxy.hook = Request.forward
    fleet.register("1.0.1", 2)
    Request(proxy.upstream, "DELETE", f"/subjects/{INDEX_SUBJECT}").forward()
    fleet.requests_in(30)
    assert fleet.version(2) == "1.0.1"


def test_one_contract_that_keeps_failing_does_not_have_the_others_read_again_and_again(proxy):
    fleet = Fleet(proxy, 10)
    proxy.hook = lambda request: Reply(500) if "contract.t0/" in request.path else request.forward()
    fleet.register("1.0.1", *range(10))
    fleet.requests_in(20)
    assert (fleet.version(9), fleet.requests_in(60) <= 120) == ("1.0.1", True)


def test_a_worker_is_alive_however_long_its_first_reading_takes_and_dead_once_its_loop_stops(monkeypatch):
    now, health = [0.0], Health()
    monkeypatch.setattr("time.monotonic", lambda: now[0])

    def statuses_after(seconds):
        now[0] += seconds
        return [_answer(path, "", None, health, None)[0] for path in ("/healthz", "/readyz")]

    assert statuses_after(10**9) == [200, 503]
    health.beat("")
    assert statuses_after(1) == [200, 200]
    assert statuses_after(100)[0] == 503
