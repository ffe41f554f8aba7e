"""What a newcomer meets first: the examples, the demo, the sandbox, and being told what went wrong."""

import json
import re
import shlex
import subprocess
from importlib.resources import files

import jsonschema
import pytest
from ruamel.yaml import YAML

from tests.support.cli import command, environment, spawn
from tests.support.tools import ROOT, free_port

pytestmark = pytest.mark.slow

EXAMPLES = [*sorted((ROOT / "contracts").glob("*.yaml")), ROOT / "gatekeeper/sandbox/payments.odcs.yaml"]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_standard_and_free_of_findings(example, cli):
    standard = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
    jsonschema.validate(YAML(typ="safe").load(example), standard)
    assert cli("lint", "--strict", example).code == 0


def test_the_demo_shows_a_refusal_dead_letters_a_breach_and_a_hold():
    demo = spawn("demo", GATEKEEPER_MODE="observe")  # The user's own settings play no part.

    assert (demo.code, demo.err) == (0, "")
    assert "BUMP_TOO_SMALL" in demo.out
    assert re.search(r"payments: 306 sent +payments.valid: 301 +payments.dlq: 5", demo.out)
    assert "must be above 0, found -12.50" in demo.out
    assert "not an address" not in demo.out
    assert re.search(r"rowCount +0 +FAILED", demo.out)
    assert re.search(r"freshness +[\d.]+ +FAILED", demo.out)
    assert re.search(r"payments +enforce +held +\d+ .* amount.minimum", demo.out)
    valid, letters = map(int, re.search(r"Of the 300 payments, (\d+) reached \S+ and (\d+) went", demo.out).groups())
    assert (valid + letters, letters <= 10) == (300, True)


def test_the_sandbox_prints_what_the_other_commands_need(cli):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command("sandbox"), env=environment(), **pipes) as sandbox:
        try:
            variables = dict(shlex.split(sandbox.stdout.readline())[1].split("=", 1) for _ in range(6))
            assert cli("register", ROOT / "contracts", **variables).code == 0
            assert cli("pull", "sales", **variables).raw == (ROOT / "contracts/sales.odcs.yaml").read_bytes()
            service = spawn("run", "--until-caught-up", "--listen", "127.0.0.1:0", **variables)
            assert (service.code, "caught up" in service.err) == (0, True)
        finally:
            sandbox.terminate()
        assert "no real transactions" in sandbox.stderr.read()
    assert sandbox.returncode == 0


def test_a_broken_contract_is_named_by_file_line_and_column(cli, tmp_path):
    text = (ROOT / "contracts/sales.odcs.yaml").read_text().replace("logicalType: timestamp", "logicalType: timestmp")
    (tmp_path / "sales.odcs.yaml").write_text(text)
    line = text.splitlines().index("        logicalType: timestmp") + 1

    result = cli("lint", "sales.odcs.yaml")

    assert result.code == 1
    assert (
        f"sales.odcs.yaml:{line}:22: error UNKNOWN_TYPE unknown logicalType 'timestmp'; did you mean 'timestamp'?"
        in result.out
    )


@pytest.mark.parametrize(
    "arguments", [["run", "--listen", "127.0.0.1:0"], ["register", ROOT / "contracts"], ["pull", "orders"]]
)
def test_an_unreachable_registry_is_one_line_without_the_password(arguments):
    address = f"127.0.0.1:{free_port()}"

    result = spawn(
        *arguments, GATEKEEPER_REGISTRY_URL=f"http://ci:hunter2@{address}", GATEKEEPER_BOOTSTRAP_SERVERS=address
    )

    assert (result.code, result.err.count("\n")) == (3, 1)
    assert f"can't reach the registry at http://{address}" in result.err
    assert "hunter2" not in result.err


def test_an_unreachable_broker_is_one_line(sandbox_url):
    address = f"127.0.0.1:{free_port()}"

    result = spawn("run", "--listen", "127.0.0.1:0", "--bootstrap-servers", address, "--registry-url", sandbox_url)

    assert (result.code, result.err.count("\n")) == (3, 1)
    assert f"can't reach Kafka at {address}" in result.err
    assert "Connection refused" in result.err
