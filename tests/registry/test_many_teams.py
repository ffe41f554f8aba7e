"""One folder, and one registry, for many contracts and stages."""

import json

import pytest

from gatekeeper.sandbox.servers import running_registry
from tests.registry.desk import ID, NOTE, NUMERIC_ID
from tests.support.contracts import prop
from tests.support.guides import Guide
from tests.support.proxy import Reply
from tests.support.tools import free_port


@pytest.fixture
def desk(sandbox_desk):
    return sandbox_desk


def actions(result):
    return {(each["id"], each["version"]): each["action"] for each in json.loads(result.out)["contracts"]}


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_refused_or_broken_file_stops_no_other(desk, flags):
    desk.register(desk.contract("1.0.0"))
    others = [desk.contract("1.0.0", topic=f"{desk.name}-{each}") for each in "ab"]
    rival = desk.contract("1.0.1", topic=f"{desk.name}-a", id="rival")
    files = b"kind: DataContract\nschema: [", others[0], desk.contract("1.1.0", NUMERIC_ID), rival, others[1]
    result = desk.run("register", *files, "--format", "json", *flags)
    assert result.code == 1
    assert [each["code"] for each in json.loads(result.out)["findings"]] == [
        "YAML_SYNTAX",
        "TOPIC_TAKEN",
        "BUMP_TOO_SMALL",
    ]
    assert list(actions(result).values()) == ["registered", "registered", "refused", "refused"]
    assert [desk.run("pull", each["id"]).code for each in others] == [len(flags)] * 2


def test_two_files_that_disagree_on_one_version_are_both_refused(desk):
    said = desk.refusal("VERSION_REUSED", desk.contract("1.0.0"), desk.contract("1.0.0", NUMERIC_ID))
    assert said.count("another meaning") == 2
    assert "unchanged" in desk.register(desk.contract("1.0.0"), desk.contract("1.0.0"))


def test_a_subject_that_the_login_may_not_write_stops_no_other_contract(desk):
    desk.proxy.hook = lambda request: Reply(403) if "secret-value" in request.path else request.forward()
    result = desk.run("register", desk.contract("0.1.0", topic=f"{desk.name}-secret"), desk.contract("1.0.0"))
    assert (result.code, "HTTP 403" in result.err, desk.versions) == (3, True, ["1.0.0"])


def test_a_cluster_that_is_down_holds_up_a_retirement_and_no_other_contract(desk, monkeypatch):
    monkeypatch.setattr("gatekeeper.kafka.clients.REQUEST_SECONDS", 0.2)
    desk.register(old := desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    files = old, desk.contract("2.0.0", NUMERIC_ID, status="retired"), desk.contract("1.0.0", topic=f"{desk.name}-a")
    result = desk.run("register", *files, "--bootstrap-servers", f"127.0.0.1:{free_port()}")
    assert (result.code, "can't reach Kafka" in result.err, "-a 1.0.0 registered" in result.out) == (3, 1, 1)
    assert list(desk.history.live_majors) == ["1", "2"]


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0", "2.0.0"])
@pytest.mark.parametrize(("topic", "first"), [("${STAGE}.a", ["--var", "STAGE=dev"]), ("${STAGE:-dev}.a", [])])
def test_a_second_stage_under_one_id_is_refused_for_that_reason_whatever_its_version(desk, version, topic, first):
    staged = {"topic": topic, "id": desk.name, "settings": {"noticePeriod": "${NOTICE}"}}
    desk.register(desk.contract("1.0.0", **staged), *first, "--var", "NOTICE=0")
    second = desk.file(desk.contract(version, **staged)), "--var", "STAGE=prod", "--var", "NOTICE=30d"
    said = desk.refusal("VARIABLE_CHANGED", *second)
    assert all(each in said for each in ("${STAGE}", "dev.a", "prod.a", f"{desk.name}-${{STAGE}}"))
    assert "set version" not in said
    assert "VARIABLE_CHANGED" in desk.run("diff", *second, "--against", "registry").out
    assert desk.run("edit", "bump", *second, "--against", "registry").code == 1
    assert json.loads(second[0].read_text())["version"] == version


def test_a_variable_that_names_no_topic_may_change_with_the_version(desk):
    def limited(version):
        return desk.contract(version, prop("id", logicalTypeOptions={"maxLength": "${MOST}"}))

    desk.register(limited("1.0.0"), "--var", "MOST=5")
    assert "the file is unchanged" in desk.refusal("VARIABLE_CHANGED", limited("1.0.0"), "--var", "MOST=9")
    desk.register(limited("1.0.1"), "--var", "MOST=9")


def test_an_edit_is_still_blamed_on_the_version_where_the_stage_is_the_same(desk):
    desk.register(desk.contract("1.0.0", topic="${STAGE}.a", id=desk.name), "--var", "STAGE=dev")
    edited = desk.contract("1.0.0", ID, NOTE, topic="${STAGE}.a", id=desk.name)
    desk.refusal("VERSION_REUSED", edited, "--var", "STAGE=dev")


def test_the_guide_to_stages_works_as_written(cli, sandbox_url):
    with running_registry() as dev, running_registry() as prod:
        variables = {"DEV_REGISTRY": dev, "PROD_REGISTRY": prod, "GATEKEEPER_REGISTRY_URL": sandbox_url}
        guide = Guide("stages.md", cli, variables)
        for heading in list(guide.unread):
            guide.follow(heading)
    assert "1.1.0" not in cli("versions", "parcels-prod", **variables).out


def test_a_stage_that_has_the_plain_id_can_keep_it(desk):
    contract = desk.contract("1.0.0", topic="${STAGE}.a", id=desk.name + "${SUFFIX:-}")
    desk.register(desk.contract("1.0.0", topic="${STAGE}.a", id=desk.name), "--var", "STAGE=dev")
    assert f"{desk.name} 1.0.0 unchanged" in desk.register(contract, "--var", "STAGE=dev")
    assert "-staging 1.0.0 registered" in desk.register(contract, "--var", "STAGE=staging", "--var", "SUFFIX=-staging")


def test_one_stage_never_retires_anothers_major(desk):
    staged = {"topic": "${STAGE}.a", "id": desk.name}
    desk.register(desk.contract("1.0.0", **staged), desk.contract("2.0.0", **staged), "--var", "STAGE=prod")
    desk.refusal("VARIABLE_CHANGED", desk.contract("1.0.0", status="retired", **staged), "--var", "STAGE=dev")
