"""Of the contracts that take one new topic at the same moment, one wins and the others are told."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.registry.claims import CLAIMS_SUBJECT, STANDS_MS, Claim
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import contract_subject
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from tests.registry.desk import CLAIM, ID, NOTE, NUMERIC_ID, is_write
from tests.support.contracts import linted
from tests.support.proxy import Reply, Request

pytestmark = pytest.mark.slow


def submission(contract):
    result = linted(contract)
    return Submission(result.contract, result.source, {})


def attempt(url, contract, clock=now_ms, options=None):
    """The action, or the message that says who has the topic."""
    try:
        return Registrar(Registry(url, options or {}), clock).register(submission(contract)).action
    except RefusalError as refusal:
        finding = refusal.finding
    assert finding.code is Code.TOPIC_TAKEN, finding
    return finding.message


def named(desk, suffix, *properties, topics=("",), version="1.0.0"):
    contract = desk.contract(version, *properties, id=f"{desk.name}-{suffix}")
    (first,) = contract["schema"]
    others = [first | {"name": f"Also{each}", "physicalName": desk.name + each} for each in topics if each]
    return contract | {"schema": [first] * ("" in topics) + others}


def registered(desk, *contracts):
    return [each["id"] for each in contracts if desk.stored(contract_subject(each["id"]))]


def before(desk, is_due, act):
    def hook(request):
        if is_due(request):
            desk.proxy.hook = Request.forward
            act()
        return request.forward()

    desk.proxy.hook = hook


def die_after_claiming(desk, contract, clock=now_ms):
    desk.proxy.hook = lambda request: Reply(400) if request.method == "PUT" else request.forward()
    with pytest.raises(RegistryError):
        attempt(desk.proxy.url, contract, clock)
    desk.proxy.hook = Request.forward


def test_exactly_one_wins_wherever_the_rival_comes_in_and_the_loser_writes_only_claims(desk):
    """The rival runs from start to end before each call of the other in turn."""
    won = set()
    for point in count():
        desk.start_over()
        ours, theirs, results, calls = named(desk, "a", ID), named(desk, "b", NUMERIC_ID), {}, count()

        def rival(theirs=theirs, results=results):
            results[theirs["id"]] = attempt(desk.proxy.upstream, theirs)

        # By the calls about this topic: those for other tests' contracts and claims differ from one round to the next.
        before(desk, lambda each, calls=calls, point=point: is_ours(desk, each) and next(calls) == point, rival)
        results[ours["id"]] = attempt(desk.proxy.url, ours)
        if len(results) == 1:
            break
        (winner,) = (name for name, result in results.items() if result == "registered")
        (refusal,) = (result for result in results.values() if result != "registered")
        assert f"the contract {winner}" in refusal, point
        assert (registered(desk, ours, theirs), len(desk.stored())) == ([winner], 1), point
        won.add(winner[-1])
    assert won == {"a", "b"}


def is_ours(desk, request):
    return desk.name in request.path or request.method == "POST" or request.path.endswith("claims/versions/latest")


@pytest.mark.parametrize("shares_topic", [True, False])
def test_jobs_whose_claims_arrive_together(desk, shares_topic):
    contracts = [named(desk, number, topics=["" if shares_topic else f"_{number}"]) for number in range(4)]
    # Apicurio's in-memory database stalls and fails writes that coincide, even those to different subjects.
    patient = {"timeout": 60, "max.retries": 10}
    together, arrivals = threading.Barrier(len(contracts), timeout=60), count()

    def hook(request):
        if (request.method, request.path) == CLAIM and next(arrivals) < len(contracts):
            together.wait()
        return request.forward()

    desk.proxy.hook = hook
    with ThreadPoolExecutor(len(contracts)) as pool:
        results = list(pool.map(lambda contract: attempt(desk.proxy.url, contract, options=patient), contracts))
    winners = registered(desk, *contracts)
    assert len(winners) == results.count("registered") == (1 if shares_topic else len(contracts))
    assert all(each == "registered" or f"the contract {winners[0]}" in each for each in results)


@pytest.mark.parametrize("status", [409, 500])
def test_a_claim_that_collides_with_an_unrelated_one_is_written_again(sandbox_desk, status):
    desk = sandbox_desk

    def hook(request):
        if (request.method, request.path) != CLAIM:
            return request.forward()
        desk.proxy.hook = Request.forward
        attempt(desk.proxy.upstream, named(desk, "b", topics=["_other"]))
        return Reply(status)

    desk.proxy.hook = hook
    assert attempt(desk.proxy.url, named(desk, "a"), options={"max.retries": 0}) == "registered"


def test_the_command_tells_the_loser(desk):
    ours, theirs = named(desk, "a"), named(desk, "b")
    before(desk, lambda each: is_write(each.method, each.path), lambda: attempt(desk.proxy.upstream, theirs))
    result = desk.run("register", ours)
    assert (result.code, desk.writes) == (1, [CLAIM, CLAIM])
    assert f"TOPIC_TAKEN {desk.name} belongs to the contract {theirs['id']}" in result.out


def test_a_dead_jobs_claim_lapses_and_never_stops_its_own_contract(desk):
    die_after_claiming(desk, named(desk, "a"))
    assert f"claimed first by the contract {desk.name}-a" in attempt(desk.proxy.url, named(desk, "b"))
    assert attempt(desk.proxy.url, named(desk, "a")) == "registered"
    desk.start_over()
    die_after_claiming(desk, named(desk, "a"), lambda: now_ms() - STANDS_MS)
    assert attempt(desk.proxy.url, named(desk, "b")) == "registered"


def test_a_claim_dated_far_ahead_blocks_nothing(sandbox_desk):
    desk = sandbox_desk
    die_after_claiming(desk, named(desk, "a"), lambda: now_ms() + 10**10)
    assert attempt(desk.proxy.url, named(desk, "b")) == "registered"


def test_a_claim_from_a_slow_clock_hides_none_before_it(sandbox_desk):
    desk = sandbox_desk
    die_after_claiming(desk, named(desk, "a"))
    attempt(desk.proxy.url, named(desk, "slow", topics=["_other"]), lambda: 1)
    assert "claimed first" in attempt(desk.proxy.url, named(desk, "b"))


def test_a_loser_holds_none_of_its_other_topics(desk):
    die_after_claiming(desk, named(desk, "a"))
    assert "claimed first" in attempt(desk.proxy.url, named(desk, "b", topics=["", "_more"]))
    assert attempt(desk.proxy.url, named(desk, "c", topics=["_more"])) == "registered"


def test_a_later_version_claims_only_the_topics_that_it_adds(sandbox_desk):
    desk = sandbox_desk
    desk.register(named(desk, "a"))
    desk.register(named(desk, "a", ID, NOTE, version="1.1.0"))
    assert not any(CLAIMS_SUBJECT in path for _, path in desk.proxy.requests)
    desk.register(named(desk, "a", ID, NOTE, version="1.2.0", topics=["", "_more"]))
    claims = [Claim.from_schema(each["schema"]) for each in desk.stored(CLAIMS_SUBJECT)]
    assert [each.topics for each in claims] == [[desk.name], [f"{desk.name}_more"]]


def test_a_topic_that_is_retired_during_a_run_is_free_at_once(desk):
    desk.register(named(desk, "a"))
    registrar, ours = Registrar(Registry(desk.proxy.url, {})), submission(named(desk, "b"))
    with pytest.raises(RefusalError):
        registrar.rehearse(ours)
    registrar.retire(f"{desk.name}-a", "1", force=True)
    assert registrar.register(ours).action == "registered"


def test_a_long_run_sees_a_topic_that_was_taken_long_after_it_began_and_long_ago(sandbox_desk):
    desk, late = sandbox_desk, [0]
    registrar, ours = Registrar(Registry(desk.proxy.url, {}), lambda: now_ms() + late[0]), submission(named(desk, "a"))
    registrar.rehearse(ours)
    desk.register(named(desk, "b"), *(named(desk, number, topics=[f"_{number}"]) for number in range(5)))
    late[0] = 10 * STANDS_MS
    with pytest.raises(RefusalError, match=f"belongs to the contract {desk.name}-b"):
        registrar.register(ours)


@pytest.mark.parametrize("has_rival", [False, True])
def test_a_slow_job_claims_again_before_its_entry(sandbox_desk, has_rival):
    desk, late = sandbox_desk, [0]
    ours, theirs = named(desk, "a"), named(desk, "b")

    def clock():
        return now_ms() + late[0]

    def stall():
        late[0] = STANDS_MS
        assert not has_rival or attempt(desk.proxy.upstream, theirs, clock) == "registered"

    before(desk, lambda each: each.method == "PUT", stall)
    assert (attempt(desk.proxy.url, ours, clock) == "registered") != has_rival
    assert registered(desk, ours, theirs) == [(theirs if has_rival else ours)["id"]]


def test_a_job_whose_last_write_outlives_its_claim_is_told(sandbox_desk):
    desk = sandbox_desk
    before(
        desk,
        lambda each: each.method == "POST" and "gatekeeper.contract." in each.path,
        lambda: attempt(desk.proxy.upstream, named(desk, "b"), lambda: now_ms() + STANDS_MS),
    )
    assert f"was stored, but the contract {desk.name}-b took" in attempt(desk.proxy.url, named(desk, "a"))


@pytest.mark.parametrize("status", [401, 403, 404])
@pytest.mark.parametrize("methods", [["POST"], ["GET"], ["GET", "POST"]], ids="+".join)
def test_a_login_with_no_right_to_claims_registers_and_is_told_which_it_lacks(sandbox_desk, status, methods):
    desk = sandbox_desk
    desk.proxy.hook = lambda request: (
        Reply(status) if CLAIMS_SUBJECT in request.path and request.method in methods else request.forward()
    )
    assert "let this login read and write the subject gatekeeper.claims" in desk.register(desk.contract("1.0.0"))
    assert desk.versions == ["1.0.0"]


def test_a_run_of_many_contracts_spends_three_requests_on_each_claim(sandbox_desk):
    desk = sandbox_desk
    said = desk.register(*(named(desk, number, topics=[f"_{number}"]) for number in range(40)))
    assert sum(CLAIMS_SUBJECT in path for _, path in desk.proxy.requests) == 1 + 3 * 40
    assert CLAIMS_SUBJECT not in said


def test_old_claims_are_not_read(sandbox_desk):
    desk = sandbox_desk
    for number in range(10):
        attempt(desk.proxy.url, named(desk, number, topics=[f"_{number}"]), lambda: now_ms() - 2 * STANDS_MS)
    desk.register(named(desk, "a"))
    assert sum(CLAIMS_SUBJECT in path for _, path in desk.proxy.requests) == 3 + 3


def test_the_claims_may_be_deleted_during_a_run(sandbox_desk):
    desk, registrar = sandbox_desk, Registrar(Registry(sandbox_desk.proxy.url, {}))
    registrar.register(submission(named(desk, "a", topics=["_a"])))
    desk.ask("DELETE", f"/subjects/{CLAIMS_SUBJECT}")
    assert registrar.register(submission(named(desk, "b"))).action == "registered"


def test_the_stored_form_of_a_claim():
    content = '{"format":"1","kind":"claim","id":"parcels","topics":["a"],"after":2,"time_ms":3,"attempt":"x"}'
    fields = [{"name": "id", "type": "string"}]
    stored = {
        "type": "record",
        "name": "Claim",
        "namespace": "gatekeeper",
        "fields": fields,
        "gatekeeper.claim": content,
    }
    claim = Claim(id="parcels", topics=["a"], after=2, time_ms=3, attempt="x")
    assert (json.loads(claim.to_schema()), Claim.from_schema(json.dumps(stored))) == (stored, claim)
    assert [Claim.from_schema(each) for each in ('"string"', "{}", "[", '{"gatekeeper.claim": "{}"}')] == [None] * 4
