import json
import subprocess
from contextlib import suppress
from itertools import count

import pytest

from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from tests.registry.desk import ID, INDEXING, NOTE, NUMERIC_ID, is_write
from tests.support.cli import command, environment
from tests.support.contracts import document, linted, prop
from tests.support.proxy import Reply, Request

pytestmark = pytest.mark.slow

STEPS = {
    "first": ("1.0.0", [ID], "FULL_TRANSITIVE"),
    "minor": ("1.1.0", [ID, NOTE], "FULL_TRANSITIVE"),
    "major": ("2.0.0", [NUMERIC_ID], "FULL"),
}


def job(url):
    """Registers without the command line, which can't run twice at once in a process, and without retries."""
    registry = Registry(url, {"max.retries": 0})

    def register(contract):
        result = linted(contract)
        return Registrar(registry).register(Submission(result.contract, result.source, {}))

    return register


def at_call(point, act, *, then=Request.forward):
    calls = count()

    def hook(request):
        number = next(calls)
        return (Request.forward if number < point else act if number == point else then)(request)

    return hook


def drop(_):
    return None


FAULTS = {
    "killed before": (drop, drop),
    "killed after": (lambda request: request.forward() and None, drop),
    "5xx before": (lambda _: Reply(503), Request.forward),
    "5xx after": (lambda request: request.forward() and Reply(500), Request.forward),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_run_that_fails_at_any_call_is_finished_by_the_next(desk, step, request):
    version, properties, final = STEPS[step]
    direct, proxied = job(desk.proxy.upstream), job(desk.proxy.url)

    def prepare():
        desk.start_over()
        if step != "first":
            direct(desk.contract("1.0.0"))
        return desk.contract(version, *properties)

    proxied(prepare())
    # The index comes after the commit point, and test_index.py has its failures.
    calls = list(desk.proxy.requests)
    calls = calls[: calls.index(INDEXING) - 1]
    assert sum(is_write(*call) for call in calls) == {"first": 4, "minor": 2, "major": 4}[step]
    # A read has no effect to come before or after, and its failure is the same on every registry.
    at_a_read = ["killed before", "5xx before"] if request.node.callspec.params["registry_url"] == "sandbox" else []
    for point, call in enumerate(calls):
        for fault in FAULTS if is_write(*call) else at_a_read:
            contract = prepare()
            desk.proxy.hook = at_call(point, FAULTS[fault][0], then=FAULTS[fault][1])
            with pytest.raises(RegistryError):
                proxied(contract)
            direct(contract)
            entries, where = desk.history.entries, (fault, call)
            assert (entries[-1].version, entries[-1].adopted, desk.level) == (version, [], final), where
            assert entries[-1].schema_ids == {desk.name: desk.look_up(contract)}, where
            assert len(entries) == len(desk.stored()) == (1 if step == "first" else 2), where


def test_a_process_killed_with_the_level_lowered_is_mended_even_if_its_major_is_given_up(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"))
    arguments = command("register", desk.file(desk.contract("2.0.0", NUMERIC_ID)), "--registry-url", desk.proxy.url)
    desk.proxy.hook = lambda request: (
        process.kill() if is_write("POST", request.path) and request.body else request.forward()
    )
    with subprocess.Popen(arguments, env=environment()) as process:
        assert (process.wait(), desk.level) == (-9, "NONE")
    desk.proxy.hook = Request.forward
    desk.register(desk.contract("1.0.0"))
    assert desk.level == "FULL_TRANSITIVE"


def test_a_failed_breaking_write_is_exit_3_and_puts_the_level_back(desk):
    desk.register(desk.contract("1.0.0"))
    desk.proxy.hook = lambda request: (
        Reply(500) if request.body and request.path.endswith("/versions") else request.forward()
    )
    result = desk.run("register", desk.contract("2.0.0", NUMERIC_ID), GATEKEEPER_REGISTRY__MAX_RETRIES="0")
    assert (result.code, desk.level, desk.versions) == (3, "FULL_TRANSITIVE", ["1.0.0"])
    assert "HTTP 500" in result.err


def test_one_lost_answer_to_each_write_is_retried_within_the_run(desk):
    seen = set()

    def hook(request):
        reply, is_new = request.forward(), request not in seen
        seen.add(request)
        return Reply(503) if is_new and is_write(request.method, request.path) else reply

    desk.proxy.hook = hook
    desk.register(desk.contract("1.0.0"), GATEKEEPER_REGISTRY__RETRIES_WAIT_MS="1")
    assert (desk.history.last_number, len(desk.stored()), desk.level) == (1, 1, "FULL_TRANSITIVE")


def test_a_registry_that_reformats_schemas_still_has_a_dead_run_finished_and_not_adopted(sandbox_desk):
    desk, contract = sandbox_desk, sandbox_desk.contract("1.0.0")
    desk.ask("PUT", f"/config/{desk.subject}", {"compatibility": "FULL_TRANSITIVE"})
    desk.produce({"name": "id", "type": "string"})
    assert desk.look_up(contract)
    assert "adopted" not in desk.register(contract)


@pytest.mark.parametrize("step", STEPS)
def test_of_two_jobs_with_different_contents_for_one_version_exactly_one_succeeds(desk, step):
    """The rival runs from start to end before each call of the other in turn."""
    version, properties, _ = STEPS[step]
    direct, proxied = job(desk.proxy.upstream), job(desk.proxy.url)
    for point in count():
        desk.start_over()
        if step != "first":
            direct(desk.contract("1.0.0"))
        ours, theirs = (desk.contract(version, *properties, prop("x", kind)) for kind in ("string", "boolean"))
        winners, raced = [], []

        def attempt(register, contract, winners=winners):
            with suppress(RefusalError):
                register(contract)
                winners.append(contract)

        def overtake(request, theirs=theirs, raced=raced):
            raced.append(attempt(direct, theirs))
            return request.forward()

        desk.proxy.hook = at_call(point, overtake)
        attempt(proxied, ours)
        if not raced:
            break
        (winner,) = winners
        release = desk.history.releases[-1]
        assert (json.loads(release.text), release.schema_ids) == (winner, {desk.name: desk.look_up(winner)}), point
        assert desk.level in ("FULL", "FULL_TRANSITIVE"), point
    assert point > 6


def test_a_job_that_waits_for_the_registry_holds_up_no_other_in_its_process(sandbox_desk):
    desk = sandbox_desk
    direct, proxied = job(desk.proxy.upstream), job(desk.proxy.url)
    direct(document(ID, topic="earlier"))

    def hook(request):
        if request.path.startswith("/subjects/gatekeeper.contract.earlier/"):
            direct(document(ID, topic="meanwhile"))
        return request.forward()

    desk.proxy.hook = hook

    assert proxied(desk.contract("1.0.0")).action == "registered"
    assert "gatekeeper.contract.meanwhile" in desk.ask("GET", "/subjects")


def overtaken_at_commit(desk, rival):
    def hook(request):
        if request.method == "POST" and "gatekeeper.contract." in request.path:
            desk.proxy.hook = Request.forward
            job(desk.proxy.upstream)(rival)
        return request.forward()

    desk.proxy.hook = hook


def test_the_losers_entry_is_stored_but_ignored_and_its_schema_blocks_no_later_minor(desk):
    desk.register(desk.contract("1.0.0"))
    winner = desk.contract("1.1.0", ID, NOTE)
    overtaken_at_commit(desk, winner)
    lost = desk.run("register", desk.contract("1.1.0", ID, prop("note", "boolean")))
    assert (lost.code, Code.VERSION_REUSED.name in lost.out, desk.history.last_number) == (1, True, 3)
    assert json.loads(desk.run("pull", desk.name).out) == winner
    assert "kinder" not in desk.register(desk.contract("1.2.0", ID, NOTE, prop("more")))
    assert (desk.versions, desk.level) == (["1.0.0", "1.1.0", "1.2.0"], "FULL")


def test_a_minor_passes_when_an_abandoned_majors_schema_is_the_latest(desk):
    desk.register(desk.contract("1.0.0"))
    desk.proxy.hook = lambda request: Reply(403) if request.body and "contract." in request.path else request.forward()
    assert desk.run("register", desk.contract("2.0.0", NUMERIC_ID)).code == 3
    desk.proxy.hook = Request.forward
    assert "kinder" not in desk.register(desk.contract("1.1.0", ID, NOTE))
    assert (desk.versions, desk.level) == (["1.0.0", "1.1.0"], "FULL")


def test_a_job_overtaken_by_the_same_content_succeeds(desk):
    overtaken_at_commit(desk, desk.contract("1.0.0"))
    assert "unchanged" in desk.register(desk.contract("1.0.0"))
    assert desk.versions == ["1.0.0"]


def test_a_job_overtaken_by_another_version_is_checked_against_it(desk):
    desk.register(desk.contract("1.0.0"))
    overtaken_at_commit(desk, desk.contract("1.0.1"))
    desk.register(desk.contract("1.1.0", ID, NOTE))
    overtaken_at_commit(desk, desk.contract("1.2.0", ID, NOTE, prop("a")))
    assert "BUMP_TOO_SMALL" in desk.run("register", desk.contract("1.3.0", ID, NOTE, prop("b"))).out
    assert desk.versions == ["1.0.0", "1.0.1", "1.1.0", "1.2.0"]
