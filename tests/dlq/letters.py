"""Dead letters written without a worker, which takes seconds to start."""

import json


def stamps(topic, offset, timestamp=5, rule="old", **more):
    violations = json.dumps([{"rule": rule, "field": "weight", "message": "too heavy"}])
    found = {"topic": topic, "partition": 0, "offset": offset, "timestamp": timestamp, "version": "1.0.0"}
    return [(f"gatekeeper.{name}", str(value)) for name, value in (found | {"violations": violations} | more).items()]
