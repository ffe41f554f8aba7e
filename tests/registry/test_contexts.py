"""Confluent's contexts, as its REST filter and its documentation describe them."""

import json
from dataclasses import replace
from urllib.parse import parse_qs

import pytest

from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.resolver import SchemaResolver
from gatekeeper.registry.store import ContractStore
from gatekeeper.sandbox.servers import running_registry
from tests.support.contracts import document, prop
from tests.support.proxy import Proxy, Reply


@pytest.fixture(params=["/contexts/.prod", "/sr/contexts/.prod/"])
def context(request, sandbox_url):
    """The URL of a context whose default context gives other schemas the same ids."""

    def hook(asked):
        query = {name: values[0] for name, values in parse_qs(asked.query).items()}
        if asked.path.startswith("/schemas/ids/") and not query.get("subject", "").startswith(":.prod:"):
            return replace(asked, upstream=default).forward()
        reply = asked.forward()
        if asked.path != "/subjects":
            return reply
        names = (f":.prod:{name}" for name in json.loads(reply.body))
        prefix = ":.prod:" + query.get("subjectPrefix", "").removeprefix(":.prod:")
        return Reply(200, json.dumps([name for name in names if name.startswith(prefix)]).encode())

    with running_registry() as default, Proxy(sandbox_url, prefix=request.param.rstrip("/")) as proxy:
        for number in range(5):
            Registry(default, {}).register(
                f"s{number}", json.dumps({"type": "record", "name": f"S{number}", "fields": []})
            )
        proxy.hook = hook
        yield proxy.url + "/" * request.param.endswith("/")


def test_a_contract_is_registered_listed_and_resolved_in_a_context(context, cli, tmp_path):
    (file := tmp_path / "parcels.odcs.yaml").write_text(json.dumps(document(prop("id"))))
    assert cli("register", file, "--registry-url", context).code == 0

    registry = Registry(context, {})
    catalog = ContractCatalog(ContractStore(registry))
    catalog.refresh()

    assert registry.subjects("gatekeeper.contract.") == ["gatekeeper.contract.parcels"]
    (schema_id,) = catalog.topics["parcels"].majors[0].schema_ids
    assert list(SchemaResolver(registry, "parcels").resolve([schema_id])[schema_id].parsed.children) == ["id"]
