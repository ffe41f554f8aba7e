import json
from pathlib import Path

import pytest


class Checked:
    def __init__(self, result):
        self.code, self.err = result.code, result.err
        self.out = result.out
        self.document = json.loads(result.out) if result.out else {"rules": [], "violations": []}
        self.rules = {each["rule"]: each for each in self.document["rules"]}
        self.violations = self.document["violations"]
        self.found = sorted((each["row"] or 0, each["rule"], each["field"]) for each in self.violations)

    def status(self, rule):
        return self.rules[rule]["status"], self.rules[rule]["value"]


@pytest.fixture
def put(cli):
    def write(name, content):
        content = json.dumps(content) if isinstance(content, dict) else content
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def check(cli, put):
    """Keyword arguments are files: `a_csv="..."` is a.csv."""

    def run(contract, *arguments, **files):
        names = [put(name.replace("_", "."), content) for name, content in files.items()]
        return Checked(cli("check", put("contract.odcs.yaml", contract), *names, "--format", "json", *arguments))

    return run
