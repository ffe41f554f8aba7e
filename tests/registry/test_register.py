import json

import pytest

from gatekeeper.registry.entries import contract_subject
from tests.registry.desk import CLAIM, ID, INDEXING, NOTE, NUMERIC_ID, compiled
from tests.support.contracts import prop
from tests.support.tools import CASES


def test_the_plain_schema_is_written_first_and_the_contract_last_and_a_second_run_writes_nothing(desk):
    contract, bodies = desk.contract("1.0.0"), []
    desk.proxy.hook = lambda request: bodies.append(request.body) or request.forward()
    assert "within 30 s; deploy producers after that" in desk.register(contract)
    assert desk.writes == [
        CLAIM,
        ("PUT", f"/config/{desk.subject}"),
        ("POST", f"/subjects/{desk.subject}/versions"),
        ("POST", f"/subjects/gatekeeper.contract.{desk.name}/versions"),
        INDEXING,
    ]
    sent = [json.loads(body) for body in bodies if body][2]
    assert sent["schema"] == compiled(contract)
    assert not sent.keys() & {"metadata", "ruleSet"}
    assert desk.history.entries[0].schema_ids == {desk.name: desk.look_up(contract)}
    assert "unchanged" in desk.register(contract)
    assert (desk.writes, desk.level) == ([], "FULL_TRANSITIVE")


@pytest.mark.parametrize(
    ("properties", "levels"),
    [
        ([ID], []),
        ([NUMERIC_ID, NOTE], ["NONE", "FULL"]),
        ([NOTE], ["BACKWARD", "FULL"]),
        ([ID, NOTE, prop("depot", required=True)], ["FORWARD", "FULL"]),
    ],
)
def test_a_major_lowers_the_level_no_further_than_needed(desk, properties, levels):
    desk.register(desk.contract("1.0.0", ID, NOTE))
    bodies = []
    desk.proxy.hook = lambda request: (request.method == "PUT" and bodies.append(request.body)) or request.forward()
    assert ("use a new topic" in desk.register(desk.contract("2.0.0", *properties))) == bool(levels)
    assert [json.loads(body)["compatibility"] for body in bodies] == levels
    desk.register(desk.contract("2.1.0", *properties, prop("later")))
    assert (len(bodies), desk.level) == (len(levels), "FULL" if levels else "FULL_TRANSITIVE")


def test_a_changed_scale_which_registries_pass_needs_a_major_and_gets_the_advice(desk):
    cents, mills = (prop("price", "number", physicalType=f"decimal(9,{scale})") for scale in (2, 3))
    desk.register(desk.contract("1.0.0", cents))
    desk.refusal("BUMP_TOO_SMALL", desk.contract("1.1.0", mills))
    assert "use a new topic" in desk.register(desk.contract("2.0.0", mills))


def test_a_major_may_return_to_an_earlier_schema_and_go_on_from_there(desk):
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID), desk.contract("3.0.0"))
    assert "kinder" not in desk.register(desk.contract("3.1.0", ID, NOTE))
    assert (len(desk.stored()), desk.level) == (3, "FULL")


def test_a_version_must_tell_the_truth(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("1.2.0", ID, NOTE))
    desk.refusal("VERSION_REUSED", desk.contract("1.2.0"))
    desk.refusal("BUMP_TOO_SMALL", desk.contract("1.2.1", ID, NOTE, prop("more")))
    desk.refusal("VERSION_BEHIND", desk.contract("1.1.0", ID, NOTE))
    desk.refusal("VERSION_BEHIND", desk.contract("1.0.0"))


def test_a_folder_that_keeps_each_version_can_be_registered_again(sandbox_desk):
    desk = sandbox_desk
    contracts = desk.contract("1.1.0", ID, NOTE), desk.contract("1.0.0")
    desk.register(*contracts)
    assert (desk.register(*contracts).count("unchanged"), desk.writes) == (2, [])
    desk.refusal("VERSION_REUSED", contracts[0], desk.contract("1.0.0", NUMERIC_ID))


def test_an_older_major_takes_a_patch_but_no_schema_change(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    desk.refusal("OLD_MAJOR_SCHEMA", desk.contract("1.1.0", ID, NOTE))
    desk.register(desk.contract("1.0.1", ID | {"description": "The barcode."}))
    assert (desk.versions, len(desk.stored())) == (["1.0.0", "1.0.1", "2.0.0"], 2)


def test_a_changed_description_is_a_patch_whose_schema_producers_can_look_up(desk):
    old, new = (
        (CASES / f"doc-only-change.{age}.odcs.yaml")
        .read_bytes()
        .replace(b"depot.parcels", desk.name.encode())
        .replace(b"doc-only-change", desk.name.encode())
        for age in ("old", "new")
    )
    desk.register(old)
    desk.register(new)
    assert None is not desk.look_up(old) != desk.look_up(new) is not None
    desk.register(new)
    assert desk.writes == []


def test_a_dry_run_checks_files_against_each_other_and_writes_nothing(desk):
    contracts = desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE), desk.contract("2.0.0", NUMERIC_ID)
    report = json.loads(desk.register(*contracts, "--dry-run", "--format", "json"))
    assert ([each["action"] for each in report["contracts"]], desk.writes) == (["registered"] * 3, [])
    desk.refusal("BUMP_TOO_SMALL", *contracts, desk.contract("2.0.1"), "--dry-run")


def test_size_is_checked_before_the_first_write(desk):
    def padded(size):
        return json.dumps(desk.contract("1.0.0")).encode() + b"\n# " + b"x" * size

    desk.refusal("ENTRY_TOO_LARGE", padded(900_000))
    desk.register(padded(890_000))
    assert desk.run("pull", desk.name).raw == padded(890_000)


@pytest.mark.parametrize("status", ["draft", "proposed"])
def test_drafts_are_skipped_with_a_notice_unless_asked_for(sandbox_desk, status):
    desk, draft = sandbox_desk, sandbox_desk.contract("1.0.0", status=status)
    assert ("--include-drafts" in desk.register(draft), desk.writes) == (True, [])
    desk.register(draft, "--include-drafts")
    assert desk.versions == ["1.0.0"]


def test_a_topic_has_one_owner_until_that_is_retired(desk):
    rival = desk.contract("1.0.0", id=f"{desk.name}-rival")
    desk.register(desk.contract("1.0.0"))
    assert f"belongs to the contract {desk.name}" in desk.refusal("TOPIC_TAKEN", rival)
    assert desk.run("retire", desk.name, "--major", "1", "--force").code == 0
    desk.register(rival)
    desk.refusal("TOPIC_TAKEN", desk.contract("2.0.0"))


@pytest.mark.parametrize("topic", ["parcels.valid", "parcels.dlq", "gatekeeper.verdicts", "__consumer_offsets"])
def test_the_services_own_topics_are_refused(sandbox_desk, topic):
    sandbox_desk.refusal("TOPIC_TAKEN", sandbox_desk.contract("1.0.0", topic=topic))


def test_odd_ids_get_subjects_of_their_own(desk):
    ids = [desk.name + each for each in (":a/b", "_x3a_a_x2f_b", " 100%+é📦", "/../?x#y")]
    contracts = [desk.contract("1.0.0", topic=f"{desk.name}-{index}", id=each) for index, each in enumerate(ids)]
    desk.register(*contracts)
    assert [json.loads(desk.run("pull", each).out) for each in ids] == contracts


def test_a_json_topic_registers_only_its_contract(desk):
    server = {"server": "main", "type": "kafka", "host": "127.0.0.1:9092", "format": "json"}
    desk.register(desk.contract("1.0.0", servers=[server]))
    assert desk.writes == [CLAIM, ("POST", f"/subjects/{contract_subject(desk.name)}/versions"), INDEXING]
    desk.register(desk.contract("1.0.0", servers=[server]))
    assert (desk.writes, desk.history.entries[0].schema_ids) == ([], {desk.name: None})


@pytest.mark.parametrize(
    ("mark", "line_end", "encoding"),
    [("", "\r\n", "utf-8"), ("\ufeff", "\n", "utf-8"), ("\ufeff", "\r\n", "utf-16-le"), ("\ufeff", "\n", "utf-16-be")],
)
def test_pull_returns_the_file_byte_for_byte(desk, mark, line_end, encoding):
    text = json.dumps(desk.contract("1.0.0", topic="${TOPIC}", id=desk.name), indent=1) + '\n# é 📦 \\n "\t \n\n'
    content = (mark + text.replace("\n", line_end)).encode(encoding)
    desk.register(content, "--var", f"TOPIC={desk.name}", "--var", "UNUSED=1")
    pulled = desk.run("pull", desk.name)
    assert (pulled.raw, desk.history.entries[0].variables) == (content, {"TOPIC": desk.name})
    assert f"--var TOPIC={desk.name}" in pulled.err
    assert "unchanged" in desk.register(content, "--var", f"TOPIC={desk.name}")


def test_pull_takes_the_highest_version_unless_told_and_names_what_is_there(sandbox_desk):
    desk = sandbox_desk
    assert "is not registered" in desk.run("pull", desk.name).err
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0"))
    desk.register(desk.contract("1.0.1"))
    assert json.loads(desk.run("pull", desk.name).out)["version"] == "2.0.0"
    assert json.loads(desk.run("pull", desk.name, "--version", "1.0.0").out)["version"] == "1.0.0"
    missing = desk.run("pull", desk.name, "--version", "3.0.0")
    assert (missing.code, missing.out, "1.0.0, 1.0.1, 2.0.0" in missing.err) == (1, "", True)


def test_retire_ends_a_major_once_and_the_last_one_only_by_force(desk):
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0"))
    assert desk.run("retire", desk.name, "--major", "7").code == 1
    assert "is retired" in desk.run("retire", desk.name, "--major", "1").out
    assert ("already" in desk.run("retire", desk.name, "--major", "1").out, desk.writes) == (True, [])
    desk.refusal("major 1 is retired", desk.contract("1.0.1"))
    assert "LAST_MAJOR" in desk.run("retire", desk.name, "--major", "2").err
    assert list(desk.history.live_majors) == ["2"]
    assert desk.run("retire", desk.name, "--major", "2", "--force").code == 0
    assert (desk.history.live_majors, desk.versions) == ({}, ["1.0.0", "2.0.0"])


def test_status_retired_ends_a_major_that_has_a_successor(sandbox_desk):
    desk, retired = sandbox_desk, sandbox_desk.contract("1.0.0", status="retired")
    assert ("never registered" in desk.register(retired), desk.writes) == (True, [])
    desk.register(desk.contract("1.0.0"))
    desk.refusal("LAST_MAJOR", retired)
    desk.register(retired, desk.contract("2.0.0"))
    desk.register(retired, desk.contract("2.0.0"))
    assert (list(desk.history.live_majors), desk.writes) == (["2"], [])
