"""What the release left in Kafka and the registry means the same to the working tree, on real Kafka.

Three deployments get the same contracts, records and commands. One stays on the release, and the others must match it.
To cover more, add a rule to parcels.odcs.yaml, a record to traffic.py or a step to `history`.
"""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from tests.support.secured import secured_kafka
from tests.support.simulation import HOUR, MINUTE
from tests.upgrade.builds import WORKING_TREE, install_release
from tests.upgrade.deployment import deployed
from tests.upgrade.traffic import HERE, KEYS, PARCEL_TOPICS, PARTITIONS, WINDOW_RULES, rounds

pytestmark = pytest.mark.slow


def history(deployment, start_ms, release, during, after):
    """All that a user sees, by name. The builds in `during` serve one round together, and `after` does the rest."""
    seen = {}

    # The release leaves entries, open windows, keys, dead letters and receipts.
    deployment.register(release, "contracts", HERE / "addresses.odcs.yaml")
    deployment.load(rounds(start_ms, now_ms()))
    deployment.serve_with(release)
    deployment.next_round()
    deployment.next_round()
    for topic in PARCEL_TOPICS:
        seen[topic, "first replay"] = counts(deployment.dlq(release, "replay", topic, "--offset=1"))

    seen["register again"] = deployment.register(after, "contracts")
    for topic in PARCEL_TOPICS:
        seen[topic, "list"] = {each["rule"]: each["count"] for each in deployment.dlq(after, "list", topic)["rules"]}
        seen[topic, "show"] = contents(deployment.dlq(after, "show", topic, "--limit=1000")["letters"])

    deployment.serve_with(*during)
    before = {build: deployment.judged_by(build, "avro") for build in during}
    deployment.next_round()
    deployment.wait_until(lambda: all(deployment.judged_by(build, "avro") > before[build] for build in during))

    deployment.serve_with(after)
    deployment.next_round()
    for topic in PARCEL_TOPICS:
        seen[topic, "second replay"] = counts(deployment.dlq(after, "replay", topic))
    deployment.next_round()
    if after is not release:
        assert deployment.skipped_checks(after) == ["claims", "clock", "output-settings"]
    deployment.finish(after)

    for topic in PARTITIONS:
        seen[topic, "valid"] = deployment.valid(topic)
        seen[topic, "dead letters"] = deployment.dead_letters(topic)
        seen[topic, "verdicts"] = deployment.verdicts(topic, until=rfc3339(start_ms + 40 * MINUTE))
    if after is not release:
        assert deployment.key_formats() == {2}
        repeated = deployment.repeat_across_partitions(after, now_ms())
        assert [each["message"].endswith(" of partition 0") for each in repeated] == [True] * len(KEYS)
    return seen


def counts(replay):
    return {fate: count for fate, count in replay.items() if count and fate not in ("topic", "behind_newer")}


def contents(letters):
    return {
        (each["partition"], each["offset"]): (each["value"], each["key"], sorted(v["rule"] for v in each["violations"]))
        for each in letters
    }


def check_that_all_was_exercised(seen):
    """Or the deployments could agree by all doing nothing."""
    assert seen["register again"] == ["unchanged"] * 4
    assert [broken for *_, broken, _ in seen["addresses", "dead letters"]] == [[("street.minLength", "street")]] * 4
    for topic in PARCEL_TOPICS:
        partitions, letters = PARTITIONS[topic], seen[topic, "dead letters"]
        repeats = 6 * partitions  # Of each key: one in rounds 0 and 1, and two in rounds 2 and 3.
        fields = [field for *_, broken, _ in letters for _, field in broken]
        assert [fields.count(",".join(key)) for key in KEYS] == [repeats] * len(KEYS)
        assert {version for _, _, version, *_ in letters} == {"1.0.0", "2.0.0"}
        assert len(seen[topic, "show"]) == sum(seen[topic, "list"].values()) == (4 + 2 * len(KEYS)) * partitions
        assert seen[topic, "first replay"] == {"sent": partitions}
        assert seen[topic, "second replay"] == {
            "sent": partitions,
            "sent_before": partitions,
            "still_invalid": 4 * partitions,
            "duplicate": repeats * len(KEYS),
        }
        for rule in WINDOW_RULES:
            assert len([value for name, _, _, value, _ in seen[topic, "verdicts"] if name == rule and value]) >= 3, rule


@pytest.mark.timeout(900)
def test_an_upgrade_changes_no_result_whether_workers_stop_for_it_or_roll(tmp_path):
    release = install_release(tmp_path / "release")
    start_ms = (now_ms() - HOUR) // (10 * MINUTE) * (10 * MINUTE)
    plans = {
        "stayed": ([release], release),
        "switched": ([WORKING_TREE], WORKING_TREE),
        "rolled": ([release, WORKING_TREE], WORKING_TREE),
    }

    def play(name):
        with deployed(kafka, login, tmp_path / name) as deployment:
            return history(deployment, start_ms, release, *plans[name])

    with secured_kafka(tmp_path) as (kafka, login), ThreadPoolExecutor() as pool:
        stayed, switched, rolled = pool.map(play, plans)

    check_that_all_was_exercised(stayed)
    for what, expected in stayed.items():
        assert switched[what] == expected, what
        assert rolled[what] == expected, what


def test_a_build_that_borrows_another_s_modules_fails(tmp_path):
    release = install_release(tmp_path)
    assert subprocess.run(release.command("--version"), capture_output=True, check=False).returncode == 0
    shutil.rmtree(tmp_path / "gatekeeper")  # Python now finds the working tree's.

    done = subprocess.run(
        release.command("--version"), cwd=WORKING_TREE.home, capture_output=True, text=True, check=False
    )

    assert done.returncode == 1
    assert f"modules came from outside {tmp_path}" in done.stderr
