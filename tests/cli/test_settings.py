"""Settings: where they come from, how wrong ones are refused, and that docs/reference/settings.md is true."""

import os
import re
from pathlib import Path
from unittest import mock

import pytest

from gatekeeper.config import TopicNames
from gatekeeper.errors import UsageError
from gatekeeper.kafka.clients import Clients
from gatekeeper.settings import Settings, load_settings
from tests.support.cli import environment, spawn
from tests.support.tools import ROOT

PAGE = (ROOT / "docs/reference/settings.md").read_text()


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text="", flags=None, **variables):
        Path("gatekeeper.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        with mock.patch.dict(os.environ, environment(**variables), clear=True):
            return load_settings(None, **(flags or {}))

    return load


def test_a_flag_outranks_a_variable_which_outranks_the_file(load):
    variables = {"GATEKEEPER_GROUP": "variable", "GATEKEEPER_MODE": "observe", "GATEKEEPER_LISTEN": ""}
    settings = load("group: file\nmode: audit\nlisten: ':1'", {"group": "flag", "mode": None}, **variables)
    assert (settings.group, settings.mode, settings.listen) == ("flag", "observe", ":1")


@pytest.mark.parametrize("typed", ["[7, denied]", "7, Denied", "'007,denied,'", "\n      - '7'\n      - DENIED"])
def test_missing_schemas_are_read_however_the_list_is_typed(load, typed):
    assert load(f"topics:\n  orders:\n    missing_schemas: {typed}").missing_schemas("orders") == ["7", "denied"]


def test_from_has_one_name_everywhere(load):
    assert load("from: latest").start_from == "latest"
    assert load("from: earliest", GATEKEEPER_FROM="latest").start_from == "latest"
    assert load("from: latest", {"from": "earliest"}, GATEKEEPER_FROM="latest").start_from == "earliest"
    assert load(FROM="latest", GATEKEEPER_START_FROM="latest").start_from == "earliest"


def test_blocks_merge_name_by_name(load):
    settings = load(
        "kafka: {sasl.username: me, sasl.password: old, log_level: 3}\ntopic_names: {dlq: 'dead.{topic}'}",
        GATEKEEPER_KAFKA__SASL_PASSWORD="new",
        GATEKEEPER_REGISTRY='{"timeout": 3, "flag": false}',
        GATEKEEPER_TOPIC_NAMES__VALID="ok.{topic}",
        GATEKEEPER_TOPICS='{"Orders.v1": {"mode": "audit"}}',
        GATEKEEPER_CONTRACTS="a, b",
    )
    assert settings.kafka == {"sasl.username": "me", "sasl.password": "new", "log_level": "3"}
    assert settings.registry == {"timeout": "3", "flag": "false"}
    assert (settings.topic_names.valid, settings.topic_names.dlq) == ("ok.{topic}", "dead.{topic}")
    assert [settings.mode_of(topic) for topic in ("Orders.v1", "other")] == ["audit", "enforce"]
    assert settings.contracts == ["a", "b"]


@pytest.mark.parametrize("password", ["007", "1e3", "1.10", "true", "null", " spaced ", '{"a": 1}', "[1]"])
def test_a_password_arrives_as_written_and_is_never_shown(load, password):
    for settings in (load(f"kafka:\n  sasl.password: '{password}'"), load(GATEKEEPER_KAFKA__SASL_PASSWORD=password)):
        assert settings.kafka == {"sasl.password": password}
        assert "sasl" not in repr(settings)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(load, encoding):
    assert load("group: a\r\ncreate-topics: no\r\n".encode(encoding)).create_topics is False


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gruop: a", "there is no setting gruop; did you mean 'group'?"),
        ("start_from: latest", "there is no setting start_from"),
        ("from: now", "the setting from: should be 'earliest' or 'latest'"),
        ("group: a b", "takes only letters"),
        ("listen: 9464", "must be HOST:PORT"),
        ("max_remembered_keys: 0", "greater than 0"),
        ("topics: {orders: audit}", "topics.orders: should hold name: value lines"),
        ("topic_names: {dlq: dead}", "must hold {topic}"),
        ("topic_names: {dlq: '{topic}.{env}'}", "only {topic} and {group} may stand"),
        ("topic_names: {dlq: '{topic}.valid'}", "a name of its own"),
        ("topic_configs: {dlq: {cleanup.policy: compact}}", "cleanup.policy is set by the service"),
        ("topic_configs: {state: {replication.factor: three}}", "must be a number of replicas"),
        ("topic_configs: {dead: {retention.ms: 1}}", "there is no setting topic_configs.dead"),
        ("topics: {orders: {missing_schemas: [seven]}}", "must be a schema's id or GUID, or the word denied"),
        ("group: a\ngroup: b", "gatekeeper.yaml:2:1: 'group' is already set on line 1"),
        ("- group", "name: value lines"),
        ("kafka:\n  sasl.password: ${hunter2}", "gatekeeper.yaml:2: ${...} is not expanded"),
        ("kafka:\n  sasl.password: *hunter2", "gatekeeper.yaml:2:18: this line is not valid YAML"),
        ("kafka:\n  sasl.password: !hunter2", "kafka.sasl.password: should be a single value"),
        ("kafka: {sasl.password:hunter2}", "kafka.sasl.password: should be a single value"),
        ("kafka:\n  sasl.password=hunter2", "kafka: should hold name: value lines"),
        ("kafka: {sasl: {password: hunter2}}", "kafka.sasl: should be a single value"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause_and_no_secret(load, text, cause):
    with pytest.raises(UsageError, match=re.escape(cause)) as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sasl.pasword": "hunter2"}, 'No such configuration property: "sasl.pasword"'),
        ({"security.protocol": "SSL", "ssl.key.pem": "hunter2"}, "ssl.key.pem"),
        ({"request.required.acks": "1"}, "its guarantees depend on that"),
        ({"bootstrap.servers": ""}, "the setting bootstrap_servers"),
    ],
)
def test_wrong_kafka_options_are_refused_before_connecting(options, cause):
    with pytest.raises(UsageError, match=re.escape(cause)) as refusal:
        Clients("", options).admin()
    assert "hunter2" not in str(refusal.value)


def test_run_ends_with_one_line_and_code_2_when_a_setting_is_missing(tmp_path):
    result = spawn("run", cwd=tmp_path)
    assert result.code == 2
    assert " ".join(result.err.split()) == (
        "error: bootstrap_servers is not set: pass --bootstrap-servers, or set GATEKEEPER_BOOTSTRAP_SERVERS"
    )


def test_the_page_lists_every_setting_with_its_default(load):
    rows = re.findall(r"^\| `(\w+)` \|(?: `--[\w-]+`)? \|(?: `(.+?)`)? \|", PAGE, re.MULTILINE)
    assert {name for name, _ in rows} == {field.alias or name for name, field in Settings.model_fields.items()}
    defaults = load().model_dump(by_alias=True)
    assert dict(rows) == {
        name: "" if isinstance(value, dict | list) else str(value).lower() for name, value in defaults.items()
    }
    assert dict(re.findall(r"^\| `topic_names\.(\w+)` \| `(.+?)`", PAGE, re.MULTILINE)) == TopicNames().model_dump()


def test_the_pages_examples_load_and_its_refused_options_are_refused(load):
    first, configs, secured = map(load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
    assert (first.mode_of("orders"), secured.kafka["sasl.username"]) == ("enforce", "gatekeeper")
    assert configs.topic_configs.state == {"replication.factor": "3", "segment.bytes": "52428800"}
    for option in re.findall(r"`(.+?)`", re.search(r"these are refused: (.*)", PAGE)[1]):
        with pytest.raises(UsageError, match="guarantees"):
            Clients("", {option: "x"})


def test_a_topics_own_hold_settings_come_before_the_general_ones(load):
    settings = load("hold_above: 20 %\nmax_hold: 2 days\ntopics:\n  a: {hold_above: '2,5%', max_hold: PT1H}\n  b: {}\n")
    assert [settings.hold_share(topic) for topic in "abc"] == [0.025, 0.2, 0.2]
    assert [settings.max_hold_ms(topic) // 3_600_000 for topic in "abc"] == [1, 48, 48]


@pytest.mark.parametrize("line", ["hold_above: 0.2", "hold_above: 20", "hold_above: 0%", "max_hold: 5", "max_hold: 0"])
def test_a_hold_setting_that_could_mean_two_things_or_nothing_is_refused(load, line):
    with pytest.raises(UsageError, match=f"the setting {line.partition(':')[0]}: .*(percentage|duration|above 0)"):
        load(line)
