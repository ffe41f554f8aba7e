from gatekeeper.registry.client import Registry
from gatekeeper.registry.lookup import ContractLookup


def test_a_lookup_reads_the_contracts_once(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"))
    lookup = ContractLookup(Registry(desk.proxy.url, {}), desk.name)
    (major,) = lookup.live_majors()
    desk.proxy.requests.clear()

    assert [topic for _, topic in lookup.versions()] == [major.topic]
    assert desk.proxy.requests == []
