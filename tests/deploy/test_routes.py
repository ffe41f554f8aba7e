"""`gatekeeper routes`, with amtool as the judge of where an alert goes."""

import json
import stat
from pathlib import Path

import pytest

from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import contract_subject
from tests.deploy.alerting import ALERTMANAGER, amtool, receivers
from tests.deploy.files import read_yaml
from tests.support.contracts import document, prop
from tests.support.tools import ROOT, free_port

FILE = """\
route:
  receiver: platform
  routes:
    - {matchers: [severity="error"], receiver: pager}
receivers:
  - name: platform
  - name: pager
  - name: shop
owners:
  checkout: shop
"""
REJECTING = {"alertname": "GatekeeperHighRejectionRatio", "side": "producer", "severity": "error"}
MADE = Path("made.yml")


@pytest.fixture
def run(cli, sandbox_url):
    return lambda *arguments: cli(*arguments, GATEKEEPER_REGISTRY_URL=sandbox_url)


@pytest.fixture
def register(run):
    def register(topic, owner, version="1.0.0"):
        contract = document(prop("id"), topic=topic, version=version, team={"name": owner})
        Path("contract.json").write_text(json.dumps(contract))
        assert run("register", "contract.json").code == 0

    return register


@pytest.fixture
def routes(run):
    def routes(text, *arguments):
        Path("routing.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("routes", "routing.yml", *arguments)

    return routes


@pytest.mark.slow
def test_each_alert_goes_to_its_side_a_hold_to_both_and_other_alerts_where_they_did(routes):
    assert routes(FILE + "  infra: platform\n", "--output", MADE).code == 0

    assert receivers(MADE, **REJECTING, owner="CheckOut") == ["shop"]
    assert receivers(MADE, **REJECTING, owner="checkout-eu") == ["platform"]
    assert receivers(MADE, alertname="GatekeeperNotJudging", side="gate", owner="checkout") == ["platform"]
    for name in ("GatekeeperTopicHeld", "GatekeeperHoldEnding"):
        assert receivers(MADE, alertname=name, side="producer", owner="checkout") == ["platform", "shop"]
    for owner in ("infra", "unowned"):
        assert receivers(MADE, alertname="GatekeeperTopicHeld", side="producer", owner=owner) == ["platform"]
    assert receivers(MADE, **REJECTING | {"alertname": "DiskFull"}, owner="checkout") == ["pager"]
    assert receivers(MADE, alertname="GatekeeperOfAnotherProject", severity="error", owner="checkout") == ["pager"]


@pytest.mark.slow
def test_an_owners_name_is_only_text(routes, register):
    names = ['a",side="gate', "a, b", "{a}", "a\nb", "{{ .Receiver }}", ".*", "a|b", "a\\nb", "it's", "Straße 😀", "no"]
    for number, name in enumerate(names):
        register(f"t{number}", name)
    file = {
        "route": {"receiver": "platform"},
        "receivers": [{"name": "platform"}, *({"name": f"é{number}"} for number in range(len(names)))],
        "owners": {f" {name.upper()} ": f"é{number}" for number, name in enumerate(names)},
    }

    result = routes(json.dumps(file), "--output", MADE)

    assert (result.code, "warning" in result.err) == (0, False)
    assert [receivers(MADE, **REJECTING, owner=name) for name in names] == [[f"é{n}"] for n in range(len(names))]
    assert [receivers(MADE, **REJECTING, owner=name) for name in ("a", "b")] == [["platform"]] * 2


@pytest.mark.slow
def test_the_shipped_file_routes_every_example_contract_and_sends_nothing(run):
    assert run("register", ROOT / "contracts").code == 0

    result = run("routes", ALERTMANAGER / "routing.yml")

    assert (result.code, result.err) == (0, "")
    MADE.write_text(result.out)
    assert "SUCCESS" in amtool("check-config", MADE)
    assert receivers(MADE, **REJECTING, owner="revenue") == ["revenue-team"]
    assert {key for each in read_yaml(MADE)["receivers"] for key in each} == {"name"}


def test_the_rest_of_the_file_means_what_it_did(routes):
    rest = """\
global:
  smtp_auth_password: 0123
  smtp_auth_secret: '1e3'
  smtp_require_tls: no
  smtp_hello:
  smtp_from: "é \\t\\u2028 ${HOME} # "
x: &x
  "yes": |
    {{ two }}
     lines
  empty: [{}, [], ""]
z: {<<: *x, more: 1}
"""
    printed = routes(rest + FILE).out
    MADE.write_text(printed)

    made, given = read_yaml(MADE), read_yaml(Path("routing.yml"))
    del made["route"]["routes"][0], given["owners"]
    assert made == given
    for line in ("password: 0123\n", "secret: '1e3'\n", "tls: no\n", "'yes': "):
        assert line in printed


def test_owners_without_a_receiver_and_names_without_a_contract_get_a_warning(routes, register, run, sandbox_url):
    register("orders", "Chekout")
    register("carts", "Chekout")
    register("sales", "former")
    register("sales", "revenue\x1b[2J", "2.0.0")
    Registry(sandbox_url, {}).register(contract_subject("odd"), '"string"')

    result = routes(FILE)

    assert result.code == 0
    assert result.err.splitlines() == [
        "warning: the owner of gatekeeper.contract.odd is not known: version 1 of the subject gatekeeper.contract.odd "
        "is in an unknown format; upgrade Gatekeeper, or delete that version",
        "warning: the owner 'Chekout' has no receiver, so alerts about carts, orders go to the default one; "
        "add it under owners",
        "warning: the owner 'revenue\\x1b[2J' has no receiver, so alerts about sales go to the default one; "
        "add it under owners",
        "warning: no registered contract has the owner 'checkout' of line 10; did you mean 'Chekout'?",
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("checkout: shop", "checkout: shopp", 10, "not defined under receivers; did you mean 'shop'?"),
        ("checkout: shop", "checkout: http://127.0.0.1/s3cret", 10, "not defined under receivers"),
        ("checkout: shop", "checkout: [shop, s3cret]", 10, "the name of one receiver"),
        ("checkout: shop", "{checkout:s3cret}", 10, "the name of one receiver"),
        ("checkout: shop", "checkout: shop\n  ' CHECKOUT': pager", 11, "line 10 has this owner too"),
        ("checkout: shop", "checkout: shop\n  checkout: s3cret", 11, "already set"),
        ("checkout: shop", "'': shop", 10, "name is empty"),
        ("checkout: shop", "- checkout: shop", 9, "OWNER: RECEIVER"),
        ("owners:", "Owners:", 1, "the top-level key owners"),
        ("receiver: platform", "receiver: s3cret", 2, "not defined under receivers"),
        ("receiver: platform", "group_wait: 1s", 1, "a default receiver"),
        ("receiver: pager", "routes: [{receiver: s3cret}]", 4, "not defined under receivers"),
        ("- {matchers", "{matchers", 3, "routes must be a list"),
        ("name: pager", "name: platform", 7, "another receiver has this name"),
        ("name: pager", "s3cret", 7, "has no name"),
        ("name: pager", "name: pager\n    password: *s3cret", 8, "not one valid YAML document"),
        ("name: pager", "name: pager\n    password: s3cret\x01", 8, "control character"),
        ("  - name: pager", "\t- name: s3cret", 7, "use spaces, not tabs"),
        (FILE, f"```yaml\n{FILE}```", 1, "remove the Markdown fence around the configuration"),
        (FILE, "s3cret", 1, "an Alertmanager configuration"),
        (FILE, "", 1, "an Alertmanager configuration"),
    ],
)
def test_a_mistake_is_given_by_its_line_and_never_quoted(cli, old, new, line, cause):
    Path("routing.yml").write_text(FILE.replace(old, new))

    result = cli("routes", "routing.yml")

    assert (result.code, result.out) == (2, "")
    assert result.err.startswith(f"error: routing.yml:{line}:")
    assert cause in result.err
    assert "s3cret" not in result.err


def test_a_file_saved_on_windows_gives_the_same_routes(routes):
    assert routes(FILE.replace("\n", "\r\n").encode("utf-16")).out == routes(FILE).out != ""


def test_a_new_output_is_as_private_as_its_source_and_an_old_one_keeps_its_permissions(routes):
    Path("routing.yml").touch(0o600)
    assert routes(FILE, "--output", MADE).out == ""
    assert (MADE.read_text(), stat.S_IMODE(MADE.stat().st_mode)) == (routes(FILE).out, 0o600)

    MADE.chmod(0o640)
    with MADE.open() as reader:
        routes(FILE.replace("checkout", "carts"), "--output", MADE)
        assert "checkout" in reader.read()
    assert ("carts" in MADE.read_text(), stat.S_IMODE(MADE.stat().st_mode)) == (True, 0o640)


def test_a_failure_leaves_the_files_as_they_were(routes):
    MADE.write_text("before")
    down = f"http://127.0.0.1:{free_port()}"

    assert routes(FILE, "--output", MADE, "--registry-url", down).code == 3
    assert [routes(FILE, "--output", path).code for path in ("routing.yml", ".", "absent/made.yml")] == [2, 2, 2]
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"made.yml": "before", "routing.yml": FILE}
