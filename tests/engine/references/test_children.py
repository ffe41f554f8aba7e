"""What a child's fields mean as a key, and what becomes of an orphan."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gatekeeper.contract.model.change_events import UNAVAILABLE
from gatekeeper.engine.references.orphans import Parents
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.engine.windows.timeline import VALID
from tests.engine.test_change_events import Table
from tests.support.contracts import custom, document, prop
from tests.support.references import Shop, customers
from tests.support.simulation import MINUTE, T0

TO = [{"to": "customers#Customer.id"}]
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_an_orphan_is_rejected_by_name_and_its_value_is_not_quoted():
    shop = Shop()
    shop.fates("a")

    assert shop.simulation.last.rejections[0].violations == [
        ("customer.relationship", "customer", "must be in customers.id, but is not")
    ]


@pytest.mark.parametrize(
    ("parent", "held", "child", "named", "other"),
    [
        ({"logicalType": "integer"}, 12, {"logicalType": "string"}, "12", "012"),
        (
            {"physicalType": "decimal(9,2)", "logicalType": "number"},
            Decimal("120.00"),
            {"logicalType": "integer"},
            120,
            12,
        ),
        (
            {"logicalType": "integer"},
            0,
            {"physicalType": "decimal(9,3)", "logicalType": "number"},
            Decimal(0),
            Decimal("0.1"),
        ),
        (
            {"logicalType": "timestamp", "physicalType": "timestamp-micros"},
            NOON,
            {"logicalType": "timestamp", "physicalType": "timestamp-millis"},
            NOON,
            NOON.replace(microsecond=1000),
        ),
    ],
)
def test_equal_values_of_different_types_match(parent, held, child, named, other):
    shop = Shop(customers(prop("id") | parent), document(prop("customer", relationships=TO) | child))
    shop.put(("k", {"id": held}))

    assert shop.fates(named, other) == ["passes", "orphan"]


def test_a_composite_key_is_matched_whole_and_a_null_in_any_part_passes():
    child = document(prop("x"), prop("y"))
    child["schema"][0]["relationships"] = [{"from": ["y", "x"], "to": ["customers#Customer.a", "customers#Customer.b"]}]
    shop = Shop(customers(prop("a"), prop("b")), child)
    shop.put(("1", {"a": "p", "b": "qr"}), ("2", {"a": "s", "b": "t"}), ("3", {"a": "u", "b": None}))
    pairs = [("p", "qr"), ("pq", "r"), ("qr", "p"), ("p", "t"), ("z", None), (None, "z")]

    assert shop.fates(*({"y": a, "x": b} for a, b in pairs)) == ["passes", *["orphan"] * 3, "passes", "passes"]


def test_each_item_of_an_array_needs_a_parent():
    item = {"logicalType": "object", "properties": [prop("sku", relationships=TO)]}
    shop = Shop(child=document(prop("items", "array", items=item)))
    shop.put(("a", {"id": "a"}))
    carts = [[{"sku": each} for each in skus] for skus in (["a", "a", None], [], ["a", "b", "c"])]

    assert shop.fates(*({"items": each} for each in [None, *carts])) == ["passes", "passes", "passes", "orphan"]
    assert shop.simulation.counts == {"items[].sku.relationship": 1}


def test_a_record_may_be_its_own_parent():
    contract = customers(prop("id"), prop("customer", relationships=[{"to": "Customer.id"}]))
    shop = Shop(contract, contract)
    shop.put(("a", {"id": "a", "customer": "a"}))

    assert shop.fates({"id": "a", "customer": "a"}, {"id": "b", "customer": "c"}) == ["passes", "orphan"]


@pytest.mark.parametrize("severity", [{"customProperties": custom(severity="warning")}, {"severity": "Warning"}])
def test_a_warning_counts_an_orphan_and_lets_it_pass(severity):
    mild = [TO[0] | severity]
    shop = Shop(child=document(prop("customer", relationships=mild)))

    assert shop.fates("a") == ["passes"]
    assert shop.simulation.counts == {"customer.relationship": 1}


def test_a_tolerance_is_judged_per_window_and_an_unverified_child_leaves_its_window_without_a_verdict():
    rule = {"id": "few", "metric": "referentialIntegrity", "arguments": TO[0], "mustBeLessThan": 30, "unit": "percent"}
    shop = Shop(child=document(prop("customer", quality=[rule]), settings={"window": "1min"}))
    shop.put(("a", {"id": "a"}))
    simulation = shop.simulation
    simulation.idle(T0)

    for minute, names in enumerate(["aaab", "ab", "ab", "a"]):
        simulation.idle(T0 + minute * MINUTE + 40_000)
        simulation.parents = {shop.target: Parents(shop.keys) if minute == 2 else Parents(shop.keys, -2)}
        assert simulation.broken(*({"customer": each} for each in names), at=T0 + minute * MINUTE) == [[]] * len(names)
    simulation.idle(T0 + 5 * MINUTE)

    assert simulation.results("few") == [(0, 25, True), (60, 50, False), (180, 0, True)]


def test_a_change_event_that_deletes_or_lacks_the_column_is_no_orphan():
    table = Table("bare", prop("id", "integer", primaryKey=True), prop("email", relationships=TO))
    shop = Shop(child=table.contract)
    shop.simulation.parents = {shop.target: Parents(shop.keys, -2)}
    rows = [("u", {"id": 1, "email": UNAVAILABLE}), ("d", None), ("c", {"id": 1, "email": "b"})]

    assert shop.simulation.broken(*(table.event(*each) for each in rows)) == [[], [], ["email.relationship"]]


def test_with_no_parents_given_nothing_is_judged_and_with_none_known_all_is_unverified():
    shop = Shop()
    assert shop.simulation.broken({"customer": "a"}, {"customer": None}) == [[], []]
    assert shop.simulation.result.unverified == {"customer.relationship": 1}

    rulebook = Rulebook(shop.simulation.rulebook.majors, compacted=False)
    screening = screen(rulebook, shop.simulation.last.batch.records, shop.simulation.writers, T0)
    assert (screening.outcomes, screening.unverified) == ([VALID, VALID], {})
