"""A major's life in the registry: held back for its notice, published, and taken back."""

import json
from contextlib import contextmanager
from unittest import mock

import pytest

from gatekeeper.clock import now_ms
from gatekeeper.registry.catalog import listing_of
from gatekeeper.registry.client import Registry
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.registry.majors import live_majors, own_ids, with_candidate
from tests.registry.desk import ID, NOTE, NUMERIC_ID, compiled, is_write
from tests.support.contracts import JSON_SERVERS, model, prop
from tests.support.proxy import Reply, Request

WEEK = {"noticePeriod": "7d"}
DAY_MS = 86_400_000
STRICT_ID = ID | {"logicalTypeOptions": {"minLength": 3}}


@contextmanager
def days_later(days):
    with mock.patch("time.time_ns", return_value=(now_ms() + days * DAY_MS) * 10**6):
        yield


def ids(desk, subject=None):
    return [each["id"] for each in desk.stored(subject)]


def id_of(desk, version):
    return desk.history.release(desk.name, version).schema_ids[desk.name]


def retire(desk, major, *more):
    result = desk.run("retire", desk.name, "--major", major, *more)
    assert result.code == 0, result
    return result.out


def versions(desk):
    return json.loads(desk.run("versions", desk.name, "--format", "json").out)


def states(desk):
    return {each["version"]: each["state"] for each in versions(desk)["versions"]}


def mirror(desk):
    for each in desk.stored():
        desk.ask("POST", f"/subjects/{desk.name}.valid-value/versions", {"schema": each["schema"]})


@pytest.fixture(autouse=True)
def no_level_on_the_valid_subject(request):
    """As the service leaves it."""
    desk = request.getfixturevalue("desk" if "desk" in request.fixturenames else "sandbox_desk")
    desk.ask("PUT", f"/config/{desk.name}.valid-value", {"compatibility": "NONE"})


def test_a_coming_schema_has_an_id_but_is_the_latest_only_once_register_runs_on_its_day(desk):
    coming, grown = desk.contract("2.0.0", NUMERIC_ID), desk.contract("2.1.0", NUMERIC_ID, NOTE)
    desk.register(desk.contract("1.0.0", settings=WEEK))
    assert "run `gatekeeper register` again on or after" in desk.register(coming, grown)
    expected = [id_of(desk, each) for each in ("1.0.0", "2.0.0", "2.1.0")]
    assert json.loads(desk.ask("GET", f"/schemas/ids/{expected[1]}")["schema"]) == json.loads(compiled(coming))
    with days_later(6):
        assert ("unchanged" in desk.register(grown), desk.writes) == (True, [])
    assert (ids(desk), desk.level, versions(desk)["notes"]) == (expected[:1], "FULL_TRANSITIVE", [])
    assert states(desk) == {"1.0.0": "in effect", "2.0.0": "superseded", "2.1.0": "under notice"}

    with days_later(8):
        assert "is not published" in versions(desk)["notes"][0]
        assert ("would be published" in desk.register(grown, "--dry-run"), desk.writes) == (True, [])
        assert "2.1.0 published" in desk.register(grown)
        assert (ids(desk), desk.level, desk.look_up(coming)) == (expected, "FULL", expected[1])
        assert ("unchanged" in desk.register(grown), desk.writes, versions(desk)["notes"]) == (True, [], [])


def test_a_version_that_comes_after_the_day_publishes_the_held_schemas_before_its_own(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0", settings=WEEK), desk.contract("2.0.0", NUMERIC_ID))
    with days_later(8):
        desk.register(desk.contract("2.1.0", NUMERIC_ID, NOTE))
    assert ids(desk) == [id_of(desk, each) for each in desk.versions]


def test_a_major_on_a_topic_of_its_own_has_its_schema_at_once_and_leaves_the_old_major_free(desk):
    moved = desk.contract("2.0.0", NUMERIC_ID, topic=f"{desk.name}.v2", id=desk.name)
    desk.register(desk.contract("1.0.0", settings=WEEK), moved)
    assert len(desk.stored(f"{desk.name}.v2-value")) == 1
    desk.register(desk.contract("1.1.0", ID, NOTE, settings=WEEK))
    assert ids(desk)[-1] == id_of(desk, "1.1.0")
    retire(desk, 2)
    assert desk.stored(f"{desk.name}.v2-value") == []
    desk.register(desk.contract("3.0.0", NOTE, topic=f"{desk.name}.v2", id=desk.name))


def test_an_adopted_subject_is_left_alone_during_the_notice(desk):
    theirs = desk.produce({"name": "id", "type": "string"}, name="Theirs")
    contracts, level = (desk.contract("1.0.0", settings=WEEK), desk.contract("2.0.0", NUMERIC_ID)), desk.level
    desk.register(*contracts)
    desk.register(*contracts)
    assert (ids(desk), desk.level) == ([theirs], level)


def test_a_coming_schema_that_an_earlier_release_published_is_taken_back_until_its_day(desk):
    coming = desk.contract("2.0.0", NUMERIC_ID)
    desk.register(desk.contract("1.0.0", settings=WEEK), coming)
    desk.ask("PUT", f"/config/{desk.subject}", {"compatibility": "NONE"})
    desk.ask("POST", f"/subjects/{desk.subject}/versions", {"schema": compiled(coming)})
    desk.register(coming)
    assert (ids(desk), desk.level) == ([id_of(desk, "1.0.0")], "FULL_TRANSITIVE")


def test_after_a_rollback_all_is_as_if_the_major_had_never_been_but_for_its_number_and_its_records(desk):
    bad = desk.contract("2.0.0", NUMERIC_ID)
    desk.register(desk.contract("1.0.0"), bad, desk.contract("2.1.0", NUMERIC_ID, NOTE))
    mirror(desk)
    first, *gone = ids(desk)
    assert "remains" not in retire(desk, 2)

    assert (ids(desk), ids(desk, f"{desk.name}.valid-value"), desk.level) == ([first], [first], "FULL_TRANSITIVE")
    assert all(desk.ask("GET", f"/schemas/ids/{each}") for each in gone)
    assert json.loads(desk.run("pull", desk.name).out)["version"] == "1.0.0"
    assert "major 2 is retired" in desk.run("pull", desk.name, "--version", "2.0.0").err
    assert states(desk) == {"1.0.0": "in effect", "2.0.0": "rolled back", "2.1.0": "rolled back"}
    assert "judges no record" in desk.register(bad, desk.contract("2.1.0", NUMERIC_ID, NOTE))
    assert desk.writes == []

    desk.register(desk.contract("1.1.0", ID, NOTE))
    assert ids(desk) == [first, id_of(desk, "1.1.0")]
    assert "set version: 3.0.0" in desk.refusal("VERSION_BEHIND", desk.contract("2.1.0", NUMERIC_ID))
    assert "set version: 3.0.0" in desk.refusal("BUMP_TOO_SMALL", desk.contract("1.2.0", NUMERIC_ID))
    assert "note was removed" in desk.register(desk.contract("3.0.0", NUMERIC_ID))
    assert ids(desk)[-1] == gone[0]


def test_edit_bump_skips_a_spent_major_even_for_the_same_change(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    retire(desk, 2)
    for version in "1.0.0", "2.0.0":
        file = desk.file(desk.contract(version, NUMERIC_ID, *[NOTE] * (version == "2.0.0")))
        assert desk.run("edit", "bump", file, "--against", "registry").code == 0
        assert json.loads(file.read_text())["version"] == "3.0.0"


@pytest.mark.parametrize("refused", [Reply(403), Reply(405), Reply(422), None], ids=str)
def test_a_registry_that_refuses_the_deletion_does_not_stop_the_rollback_and_a_later_run_finishes_it(desk, refused):
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    mirror(desk)
    first, bad = ids(desk)
    desk.proxy.hook = lambda request: (
        refused if request.method == "DELETE" and desk.name in request.path else request.forward()
    )
    said = retire(desk, 2)
    assert all(f"{bad} of major 2 remains as version 2 of {desk.name}{each}-value" in said for each in ("", ".valid"))
    assert list(desk.history.live_majors) == ["1"]
    desk.register(desk.contract("1.1.0", ID, NOTE))
    desk.proxy.hook = Request.forward
    desk.register(desk.contract("1.1.0", ID, NOTE))
    assert (ids(desk), ids(desk, f"{desk.name}.valid-value")) == ([first, id_of(desk, "1.1.0")], [first])


@pytest.mark.parametrize("reply", [Reply(403), Reply(200, b'{"id": 99999}')], ids=["refused", "another id"])
def test_a_schema_is_not_deleted_unless_its_id_is_safe_under_our_own_subject(sandbox_desk, reply):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    desk.proxy.hook = lambda request: (
        reply if request.method == "POST" and "gatekeeper.schemas" in request.path else request.forward()
    )
    assert ("remains" in retire(desk, 2), len(ids(desk))) == (True, 2)


def test_a_rollback_that_dies_at_any_write_is_finished_by_running_it_again(sandbox_desk):
    desk = sandbox_desk
    for allowed in range(20):
        desk.start_over()
        desk.proxy.hook = Request.forward
        desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
        desk.proxy.hook = lambda request, allowed=allowed: (
            Reply(400) if is_write(request.method, request.path) and len(desk.writes) > allowed else request.forward()
        )
        desk.run("retire", desk.name, "--major", "2")
        was_cut, desk.proxy.hook = len(desk.writes) > allowed, Request.forward
        retire(desk, 2)
        desk.register(desk.contract("1.0.0"))
        assert (ids(desk), desk.level) == ([id_of(desk, "1.0.0")], "FULL_TRANSITIVE")
        if not was_cut:
            break
    assert 3 < allowed < 19


def test_a_major_that_returns_to_an_old_schema_makes_it_the_latest_and_a_rollback_undoes_that(desk):
    desk.register(desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE))
    old, new = ids(desk)
    desk.register(desk.contract("2.0.0"))
    assert ids(desk) == [new, old]
    retire(desk, 2)
    assert (ids(desk), desk.level) == ([old, new], "FULL_TRANSITIVE")


def test_a_major_that_was_retired_in_passing_goes_too_when_its_successor_is_rolled_back(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID), desk.contract("3.0.0", NOTE))
    retire(desk, 2)
    assert (len(ids(desk)), states(desk)["2.0.0"]) == (3, "retired")
    retire(desk, 3)
    assert ids(desk) == [id_of(desk, "1.0.0")]


def test_a_producers_own_schema_on_top_of_a_rolled_back_major_is_named(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    desk.produce({"name": "id", "type": "int", "doc": "Theirs"})
    assert "own schema, which doesn't fit 1.0.0, remains as version 3" in retire(desk, 2)


def test_a_file_that_is_reverted_is_told_of_the_newer_major_and_publishes_nothing_for_it(sandbox_desk):
    desk = sandbox_desk
    old, new = desk.contract("1.0.0", settings=WEEK), desk.contract("2.0.0", NUMERIC_ID)
    assert "newer major" not in desk.register(old, new)
    advice = f"to take it back, run: gatekeeper retire {desk.name} --major 2"
    assert "the newer major 2 (2.0.0) is live, and takes effect at" in desk.register(old)
    with days_later(8):
        assert (f"goes on judging records; {advice}" in desk.register(old), desk.writes) == (True, [])
    assert advice in desk.register(old, "--dry-run")


def test_the_major_in_effect_is_retired_during_a_notice_only_by_force_which_publishes_the_next(desk):
    desk.register(desk.contract("1.0.0", settings=WEEK), desk.contract("2.0.0", NUMERIC_ID))
    refused = desk.run("retire", desk.name, "--major", "1")
    assert (refused.code, "NOTICE_RUNNING" in refused.err, desk.writes) == (1, True, [])
    desk.refusal("NOTICE_RUNNING", desk.contract("1.0.0", settings=WEEK, status="retired"))
    retire(desk, 1, "--force")
    old, new = versions(desk)["versions"]
    assert (ids(desk)[-1], new["state"], new["effective"]) == (id_of(desk, "2.0.0"), "in effect", old["retired"])


def test_versions_says_when_each_was_registered_takes_effect_or_was_retired(sandbox_desk):
    desk = sandbox_desk
    assert "is not registered" in desk.run("versions", desk.name).err
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", settings={"effectiveFrom": "2100-01-01"}))
    heading, first, second = desk.run("versions", desk.name).out.splitlines()
    assert (heading.split()[0], first.split()[:3]) == ("VERSION", ["1.0.0", "in", "effect"])
    assert second.split()[-3:] == ["2100-01-01T00:00:00Z", "-", str(id_of(desk, "1.0.0"))]
    retire(desk, 2)
    last = versions(desk)["versions"][-1]
    assert (last["effective"], last["retired"] >= last["registered"]) == (None, True)


def test_a_major_that_keeps_the_schema_takes_over_every_schema_of_the_one_before(sandbox_desk):
    desk, documented = sandbox_desk, NOTE | {"description": "Free text"}

    def taken():
        """With the schemas numbered in their order."""
        numbers = {each: number for number, each in enumerate(sorted(own_ids(desk.history.releases, desk.name)), 1)}
        return [{*map(numbers.get, each.schema_ids)} for each in listing_of(desk.name, [desk.history]).majors]

    desk.register(desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE), desk.contract("2.0.0", STRICT_ID, NOTE))
    desk.register(desk.contract("3.0.0", ID, documented), desk.contract("4.0.0", ID, NOTE, prop("more")))
    assert taken() == [{1, 2}, {1, 2}, {1, 2, 3}, {4}]
    retire(desk, 1)
    retire(desk, 4)
    desk.register(desk.contract("5.0.0", STRICT_ID, NOTE))
    assert taken() == [{1, 2}, {1, 2, 3}, {1, 2, 3}]


def test_a_major_whose_file_has_moved_on_is_published_on_its_day_all_the_same(sandbox_desk):
    desk, third = sandbox_desk, sandbox_desk.contract("3.0.0", NOTE)
    desk.register(desk.contract("1.0.0", settings=WEEK), desk.contract("2.0.0", NUMERIC_ID))
    with days_later(5):
        desk.register(third)
    for day, published in (8, 2), (13, 3):
        with days_later(day):
            desk.register(third)
        assert ids(desk) == [id_of(desk, each) for each in desk.versions[:published]]


def test_a_major_that_is_published_late_goes_beneath_the_one_in_effect(sandbox_desk):
    desk, second = sandbox_desk, sandbox_desk.contract("2.0.0", NUMERIC_ID)
    desk.register(desk.contract("1.0.0", settings=WEEK), second, third := desk.contract("3.0.0", NOTE))
    with days_later(8):
        desk.register(third)
        assert ids(desk) == [id_of(desk, each) for each in desk.versions]
        desk.ask("DELETE", f"/subjects/{desk.subject}/versions/{desk.stored()[1]['version']}")
        desk.register(second)
    assert ids(desk) == [id_of(desk, each) for each in desk.versions]


def test_a_notice_on_the_new_topic_is_protected_though_an_older_major_lives_on_the_old_one(sandbox_desk):
    desk, moved = sandbox_desk, {"topic": f"{sandbox_desk.name}.v2", "id": sandbox_desk.name}
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", settings=WEEK, **moved))
    desk.register(desk.contract("3.0.0", NOTE, **moved))
    assert "NOTICE_RUNNING" in desk.run("retire", desk.name, "--major", "2").err
    retire(desk, 2, "--force")
    assert states(desk) == {"1.0.0": "in effect", "2.0.0": "retired", "3.0.0": "in effect"}
    assert len(desk.stored(f"{desk.name}.v2-value")) == 2


def test_no_patch_puts_off_a_major_that_has_taken_effect(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID))
    desk.refusal("ALREADY_IN_EFFECT", desk.contract("2.0.1", NUMERIC_ID, settings={"effectiveFrom": "2100-01-01"}))


def test_a_patch_during_the_notice_has_a_schema_that_producers_can_look_up(sandbox_desk):
    desk, patch = sandbox_desk, sandbox_desk.contract("1.0.1", ID | {"description": "The barcode"}, settings=WEEK)
    desk.register(desk.contract("1.0.0", settings=WEEK), desk.contract("2.0.0", NUMERIC_ID))
    desk.register(patch)
    assert ids(desk)[-1] == desk.look_up(patch)


def test_a_candidate_that_returns_to_an_old_schema_is_given_the_ids_that_it_will_have(sandbox_desk):
    desk, candidate = sandbox_desk, sandbox_desk.contract("2.0.0", STRICT_ID)
    desk.register(desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE))
    lookup, contract = ContractLookup(Registry(desk.proxy.url, {}), desk.name), model(candidate)
    foreseen = with_candidate(lookup.live_majors(), contract, contract.topics[0], lookup.schema_ids(contract.topics[0]))
    desk.register(candidate)
    assert [each.schema_ids for each in foreseen] == [each.schema_ids for each in live_majors(desk.history, desk.name)]


@pytest.mark.parametrize(
    ("properties", "more", "takes_all"),
    [([STRICT_ID], {}, True), ([NOTE], {"servers": JSON_SERVERS}, True), ([NOTE], {}, False)],
)
def test_producers_are_told_whether_to_move_before_the_day_or_after(sandbox_desk, properties, more, takes_all):
    desk = sandbox_desk
    said = desk.register(desk.contract("1.0.0", settings=WEEK, **more), desk.contract("2.0.0", *properties, **more))
    assert ("must keep to it by then" in said, "deploy its producers after" not in said) == (takes_all, takes_all)
    assert states(desk)["1.0.0"] == "in effect"
    with days_later(8):
        assert states(desk)["1.0.0"] == ("taken over" if takes_all else "in effect")


def test_a_notice_period_on_the_new_major_alone_is_pointed_out(sandbox_desk):
    desk = sandbox_desk
    assert "only binds the next" in desk.register(desk.contract("1.0.0"), desk.contract("2.0.0", NOTE, settings=WEEK))


def test_a_file_that_goes_on_from_a_rolled_back_major_is_shown_all_that_it_would_change(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"), bad := desk.contract("2.0.0", NUMERIC_ID))
    assert "retire" in desk.run("diff", desk.contract("1.0.0"), "--against", "registry").err
    retire(desk, 2)
    assert "judges no record" in desk.run("diff", bad, "--against", "registry").err
    grown = desk.contract("2.1.0", NUMERIC_ID, NOTE)
    for said in desk.refusal("VERSION_BEHIND", grown), desk.run("diff", grown, "--against", "registry").out:
        assert ("TYPE_CHANGED" in said, "was rolled back, and its number is spent; go on from 1.0.0" in said) == (1, 1)
