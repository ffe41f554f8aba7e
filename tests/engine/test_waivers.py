"""A waived rule is counted, and blocks nothing."""

from gatekeeper.engine.rulebook import Rulebook
from tests.support.contracts import document, prop
from tests.support.simulation import Simulation

CONTRACT = document(
    prop("id", unique=True),
    prop("grams", "integer", required=True, logicalTypeOptions={"minimum": 1, "maximum": 9, "multipleOf": 2}),
)


def waiving(*rules):
    topic = Simulation(CONTRACT)
    topic.rulebook = Rulebook(topic.rulebook.majors, compacted=False, waived=rules)
    return topic


def test_it_is_counted_under_its_own_severity_and_marked_in_a_letter_that_another_rule_causes():
    topic = waiving("grams.minimum")
    passed, rejected = topic.send({"id": "a", "grams": 0}, {"id": "b", "grams": -1})
    assert passed == []
    assert {each.rule: each.message for each in rejected} == {
        "grams.minimum": "must be at least 1, found -1 (waived)",
        "grams.multipleOf": "must be a multiple of 2, found -1",
    }
    severities = {rule: (severity, count) for (rule, _, _, severity), count in topic.result.violations.items()}
    assert severities == {"grams.minimum": ("waived", 2), "grams.multipleOf": ("error", 1)}


def test_keys_are_remembered_meanwhile_so_a_repeat_is_rejected_once_the_waiver_ends():
    topic = waiving("id.unique")
    assert topic.broken(*[{"id": "a", "grams": 2}] * 2) == [[], []]
    assert (topic.counts, topic.rulebook.is_topic_wide) == ({"id.unique": 1}, True)
    topic.rulebook = Rulebook(topic.rulebook.majors, compacted=False)
    assert topic.broken({"id": "a", "grams": 2}) == [["id.unique"]]


def test_the_services_own_rules_block_whatever_is_stored():
    assert waiving("malformed", "schema").broken(b"garbage") == [["malformed"]]
