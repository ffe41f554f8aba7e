"""The Python API, one record at a time."""

import time

from confluent_kafka.schema_registry import SchemaRegistryClient

from gatekeeper import ContractSerializer, load_contract
from tests.bench.workload import VIOLATING, as_python


def api(rig, _):
    contract, file, records = as_python(rig.stage.folder)
    rig.stage.register(contract)
    loaded, valid = load_contract(file), records[VIOLATING:]
    valid = [record | {"order_id": str(number)} for number, record in enumerate(valid)]
    serialize = ContractSerializer(loaded, SchemaRegistryClient({"url": rig.stage.registry_url}))
    serialize(valid[0])
    began = time.process_time()
    assert loaded.validate(valid) == []
    validated = time.process_time()
    assert all(map(serialize, valid))
    costs = [seconds / len(valid) * 1e6 for seconds in (validated - began, time.process_time() - validated)]
    yield "Python API", "`validate` of about 1,000 records {:.0f} µs each; the serializer {:,.0f} µs".format(*costs)
