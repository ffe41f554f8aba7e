import json

import pytest


@pytest.fixture
def dlq(cli):
    def run(variables, *arguments):
        result = cli("dlq", *arguments, "--format=json", **variables)
        assert result.code == 0, result.err
        return {name: value for name, value in json.loads(result.out).items() if value and name != "topic"}

    return run
