import pytest

from gatekeeper.contract.model.findings import RefusalError
from tests.importers.drafting import drafted

ORDERS = """
version: 2
sources: [{name: shop}]
models:
  - name: orders
    description: One row for each order
    config: {contract: {enforced: true}, materialized: table, tags: sales, meta: {owner: checkout}}
    constraints:
      - {type: primary_key, columns: [shop, id]}
      - {type: check, expression: paid <= total}
    data_tests:
      - dbt_utils.unique_combination_of_columns: {combination_of_columns: [shop, receipt]}
    columns:
      - {name: shop, data_type: int}
      - {name: id, data_type: int8}
      - {name: receipt, data_type: text, meta: {pii: true, precision: high}, tests: [is_tidy]}
      - name: country
        data_type: varchar(2)
        tests: [not_null, {accepted_values: {values: [NO, SE]}}]
      - name: total
        data_type: int
        data_tests:
          - accepted_values: {arguments: {values: [1, 2], quote: false}, config: {severity: warn}}
          - not_null: {severity: warn}
          - unique: {config: {where: "shop = 1"}}
      - name: paid
        data_type: int
        constraints: [{type: foreign_key, to: "ref('amounts')", to_columns: [cents]}]
        data_tests:
          - relationships: {arguments: {to: "ref('pay', 'payments', v='2')", field: amount}}
          - dbt_utils.accepted_range: {min_value: 0}
          - not_null: {config: {enabled: false}}
"""


def test_constraints_and_tests_block_and_warnings_let_pass():
    good = {"shop": 1, "id": 2**40, "country": "NO", "total": 1, "receipt": "r"}
    other = good | {"receipt": None}
    assert drafted(ORDERS).broken(
        good,
        other,
        good | {"id": 1},
        other | {"id": 2, "total": 9},
        other | {"id": 3, "total": None},
        other | {"id": 4, "country": None, "paid": -1},
        other | {"id": 5, "country": "DK", "paid": 2},
    ) == [
        [],
        ["primaryKey"],
        ["duplicateValues"],
        [],
        [],
        ["country.required", "paid.minimum"],
        ["country.enum", "sql"],
    ]


def test_the_rest_is_carried_over_or_listed():
    result = drafted(ORDERS)
    (orders,) = result.data["schema"]
    assert (result.data["id"], result.data["team"], orders["tags"]) == ("orders", {"name": "checkout"}, ["sales"])
    assert orders["properties"][-1]["relationships"] == [{"to": "amounts.cents"}, {"to": "payments.amount"}]
    assert result.topic.record.at(("receipt",)).hidden
    warnings = {rule.id for rule in result.topic.rules if rule.severity == "warning"}
    assert warnings == {"total.invalidValues", "total.nullValues"}
    assert result.draft.left_out == [
        "orders: the config materialized",
        "orders.receipt: the test is_tidy",
        "orders.total: the test unique, because it only holds where shop = 1",
        "orders.paid: the test not_null, which is not enabled",
        "the sources, because only models are read",
    ]


@pytest.mark.parametrize(
    ("latest", "version", "types"),
    [("", "10.0.0", {"id": "long", "added": "date"}), ("2", "2.0.0", {"id": "int", "old": "string"})],
)
def test_the_latest_version_is_drafted(latest, version, types):
    result = drafted(f"""
        models:
          - name: orders
            latest_version: {latest}
            columns: [{{name: id, data_type: int}}, {{name: old, data_type: text}}]
            versions:
              - v: 10
                columns:
                  - {{include: all, exclude: [old]}}
                  - {{name: id, data_type: bigint}}
                  - {{name: added, data_type: date}}
              - v: 2
        """)
    assert (result.data["version"], result.types, len(result.draft.left_out)) == (version, types, 1)


def test_dotted_names_nest_and_a_missing_type_is_said_to_be_a_guess():
    result = drafted("""
        models:
          - name: people
            columns:
              - {name: home.floor, data_type: int64, constraints: [{type: not_null}]}
              - {name: pets, data_type: array}
              - {name: pets.kind, data_type: string}
              - {name: nickname}
        """)
    assert result.types == {"home": "record", "pets": "array", "nickname": "string"}
    assert result.topic.record.at(("home", "floor")).required
    assert str(result.topic.record.at(("pets", "[]", "kind")).type) == "string"
    assert "people: these columns are strings, because they have no data_type: nickname" in result.draft.assumed


def test_a_check_takes_any_column_name_and_never_takes_jinja_for_a_value():
    result = drafted("""
        models:
          - name: people
            columns:
              - {name: net kg, data_type: int, tests: [dbt_utils.accepted_range: {min_value: 0}]}
              - name: land
                data_type: text
                tests: [dbt_utils.expression_is_true: {expression: "= '{{ var(\\"land\\") }}'"}]
        """)
    assert result.broken({"net_kg": 0, "land": "NO"}, {"net_kg": -1}) == [[], ["net_kg.minimum"]]
    assert "because it holds Jinja" in result.left_out


def test_a_wrong_shape_has_a_line():
    with pytest.raises(RefusalError, match="columns must be a list") as refusal:
        drafted("models:\n  - name: a\n    columns: id\n")
    assert refusal.value.finding.position.line == 3


@pytest.mark.parametrize(
    "test",
    [
        "dbt_utils.expression_is_true: {expression: '> 0', condition: kind = 1}",
        "dbt_utils.expression_is_true: {arguments: {expression: '> 0', row_condition: kind = 1}}",
        "dbt_utils.accepted_range: {min_value: 1, config: {where: kind = 1}}",
        "dbt_utils.accepted_range: {min_value: 1, only_if: kind = 1}",
        "accepted_values: {values: [1], config: {fail_calc: sum(kind)}}",
        "accepted_values: {values: [kind], quote: false}",
    ],
)
def test_a_test_that_may_not_hold_for_every_row_is_left_out_whole(test):
    result = drafted(f"models:\n- name: t\n  columns:\n  - name: fee\n    data_type: int\n    tests:\n    - {test}")
    assert (result.topic.rules, len(result.draft.left_out)) == ((), 1)
    assert result.left_out.startswith("t.fee: the test ")


def test_a_relationship_that_only_warns_stays_a_warning():
    test = "relationships: {to: ref('t'), field: fee, severity: warn}"
    result = drafted(f"models:\n- name: t\n  columns:\n  - name: fee\n    data_type: int\n    tests:\n    - {test}")
    assert [(rule.foreign_key.to, rule.blocks) for rule in result.topic.rules] == [("t.fee", False)]


def test_what_cant_be_read_costs_no_other_column():
    result = drafted("""
        models:
          - name: t
            constraints: [{type: unique, columns: [gone]}, {type: unique, columns: [b], expression: deferrable}]
            tests: [dbt_utils.expression_is_true: {expression: low < high}]
            columns:
              - {name: a, data_type: "{{ dbt.type_int() }} )"}
              - {name: b, data_type: int check (b > 0)}
              - {name: b.inner}
              - {name: low}
              - {name: high}
        """)
    assert result.types == {"a": "string", "b": "int", "low": "string", "high": "string"}
    assert result.broken({"b": 1, "low": "9", "high": "10"}, {"b": 0}) == [[], ["b.exclusiveMinimum"]]
    for listed in ("gone is not a listed column", "the expression deferrable", "t.b.inner", "low < high"):
        assert listed in result.left_out
