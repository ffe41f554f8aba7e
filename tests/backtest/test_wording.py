"""What `backtest` prints of a rejected record."""

from gatekeeper.cli.render.backtest import _examples


def test_a_field_is_the_subject_of_a_demand_and_of_no_other_message():
    messages = ["must be at most 20", "Parcel (schema 7) doesn't fit version 1.0.0: it lacks the required field weight"]
    examples = [{"partition": 0, "offset": 4, "field": "weight", "message": each} for each in messages]

    assert list(_examples({"examples": examples})) == [
        f"    partition 0, offset 4: weight {messages[0]}",
        f"    partition 0, offset 4: weight: {messages[1]}",
    ]
