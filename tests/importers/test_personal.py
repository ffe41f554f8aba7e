"""What a source marks as personal is classified in its draft."""

import json

import pytest
from confluent_kafka.schema_registry import Schema

from gatekeeper.importers.subject import add_metadata
from tests.importers.drafting import drafted


def classes(result):
    properties = result.data["schema"][0]["properties"]
    return [each.get("classification") for each in properties]


def dbt(column="", model=""):
    return drafted(f"models:\n- {{name: t, columns: [{{name: a, {column}}}, {{name: b}}], {model}}}")


@pytest.mark.parametrize(
    ("mark", "classification"),
    [
        ("meta: {pii: true}", "pii"),
        ("meta: {pii: email}", "pii"),
        ("meta: {is_PII: 'Y'}", "pii"),
        ("config: {meta: {contains_pii: yes}}", "pii"),
        ("meta: {containsPersonalData: true}", "pii"),
        ("meta: {pii: true}, config: {meta: {pii: false}}", "pii"),
        ("meta: {pii: true, classification: public}", "pii"),
        ("meta: {sensitive: true}", "restricted"),
        ("meta: {masking_policy: stars}", "restricted"),
        ("meta: {data_classification: Internal}", "Internal"),
        ("meta: {governance: {sensitivity: high}}", "high"),
        ("meta: {sensitivity: non-public}", "non-public"),
        ("meta: {category: PII}", "pii"),
        ("tags: [daily, pii]", "pii"),
        ("config: {tags: 'PII:email'}", "pii"),
        ("policy_tags: [projects/p/taxonomies/1]", "restricted"),
        ("config: {policy_tags: [projects/p/taxonomies/1]}", "restricted"),
        ("databricks_tags: {pii: ''}", "pii"),
    ],
)
def test_a_dbt_column_or_its_model_is_marked(mark, classification):
    assert classes(dbt(column=mark)) == [classification, None]
    assert classes(dbt(model=mark)) == [classification] * 2


@pytest.mark.parametrize(
    "mark",
    ["meta: {pii: false}", "tags: [non_pii]", "meta: {classification: public}", "meta: {owner: shop}", "tags: [x]"],
)
def test_other_marks_hide_nothing(mark):
    assert not dbt(column=mark).topic.record.at(("a",)).hidden


def test_a_column_may_except_itself_from_its_models_mark():
    assert classes(dbt(column="meta: {pii: false}", model="tags: [pii]")) == ["public", "pii"]


@pytest.mark.parametrize("denial", ["masked", "pci", "secret"])
def test_a_narrower_denial_is_no_exception(denial):
    assert classes(dbt(column=f"meta: {{{denial}: false}}", model="meta: {contains_pii: true}")) == ["pii", "pii"]


def test_a_dbt_column_that_cannot_be_read_stops_no_other():
    columns = "[{name: a}, {data_type: int}, {name: a, tags: [pii], tests: [unique]}, {name: b}]"

    result = drafted(f"models:\n- {{name: t, columns: {columns}}}")

    assert classes(result) == ["pii", None]
    assert "because it has no name" in result.text
    assert "t.a: its second entry" in result.text


def test_a_version_keeps_its_models_mark():
    assert classes(dbt(model="config: {tags: [pii]}, versions: [{v: 1, config: {alias: u}}]")) == ["pii", "pii"]


@pytest.mark.parametrize(
    ("column", "later", "classification"),
    [
        ("WITH MASKING POLICY db.s.stars USING (a, b)", "", "restricted"),
        ("MASK stars", "", "restricted"),
        ("MASKED WITH (FUNCTION = 'email()')", "", "restricted"),
        ("WITH TAG (db.s.cost = 'x', db.s.pii = 'email')", "", "pii"),
        ("OPTIONS (policy_tags = ['a', 'b'])", "", "restricted"),
        ("", "ALTER TABLE t MODIFY COLUMN a SET TAG s.privacy_category = 'IDENTIFIER'", "IDENTIFIER"),
        ("", "ALTER TABLE t ALTER COLUMN a SET TAGS ('team' = 'x', 'pii')", "pii"),
        ("", "ALTER TABLE t ALTER COLUMN a SET MASKING POLICY stars", "restricted"),
        ("", "SET TAG ON COLUMN t.a class = pii", "pii"),
        ("", "ADD SENSITIVITY CLASSIFICATION TO dbo.t.a WITH (LABEL = 'Confidential', RANK = HIGH)", "Confidential"),
        ("", "SECURITY LABEL FOR anon ON COLUMN public.t.a IS 'MASKED WITH VALUE NULL'", "restricted"),
        ("WITH TAG (team = 'x')", "", None),
    ],
)
def test_sql_tags_and_masks(column, later, classification):
    assert classes(drafted(f"CREATE TABLE t (a text {column}, b text); {later}")) == [classification, None]


def test_a_tables_tag_marks_its_columns():
    assert classes(drafted("CREATE TABLE t (a text) WITH TAG (pii = 'true')")) == ["pii"]


def test_tags_in_the_other_sources():
    fields = [
        {"name": "a", "type": "string", "confluent:tags": ["PII"]},
        {"name": "b", "type": "string", "default": "pii"},
    ]
    avro = drafted(json.dumps({"type": "record", "name": "T", "fields": fields}))
    delta = drafted('{"name": "t", "columns": [{"name": "a", "type": "STRING", "tags": {"pii": "true"}}]}')
    specification = drafted("info: {}\nmodels: {t: {fields: {a: {type: text, tags: [pii]}}}}")
    assert (classes(avro), classes(delta), classes(specification)) == (["pii", None], ["pii"], ["pii"])


def test_what_a_registry_keeps_beside_a_schema():
    draft = drafted('{"type": "record", "name": "T", "fields": [{"name": "ssn", "type": "string"}]}').draft
    rules = {"domainRules": [{"name": "long", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "true"}]}
    add_metadata(draft, Schema.from_dict({"schema": "", "metadata": {"tags": {"**.ssn": ["PII"]}}, "ruleSet": rules}))
    assert draft.objects[0]["properties"][0]["classification"] == "pii"
    assert "ruleSet" in draft.left_out[0]
