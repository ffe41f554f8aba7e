"""Builds dashboards/*.json with Grafana's SDK. After a change, run `python deploy/grafana/generate.py`."""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from panels import board, chart, history, listing, number, state_cells, unit_cells, variable
from queries import CONTRACTS, named, rate, rejected_share, rejecting, throughput

HEALTH = (
    ("Healthy", "green"),
    ("Unchecked", "blue"),
    ("Rejecting", "orange"),
    ("Breached", "red"),
    ("Not judging", "dark-red"),
    ("Paused", "purple"),
    ("Held", "dark-purple"),
)
HOLDS = (("Not held", "green"), ("Held", "dark-purple"))
PARENTS = (("Some may be missing", "orange"), ("Whole", "green"))


def fleet() -> dashboard.Dashboard:
    topic = "contract, topic"
    passed = f"min by ({topic}, rule, severity) (gatekeeper_window_passed)"
    # The first that holds wins. The numbers index HEALTH.
    health = named(
        f"6 * (max by ({topic}) (gatekeeper_topic_held) == 1)"
        f" or 5 * (max by ({topic}) (gatekeeper_topic_paused) == 1)"
        f" or 4 * (max by ({topic}) (gatekeeper_topic_not_judging) == 1)"
        f" or 3 * group by ({topic}) (gatekeeper_window_passed == 0)"
        f" or 2 * group by ({topic}) ({rejecting()})"
        f" or max by ({topic}) (gatekeeper_live_majors) == bool 0"
    )
    opens_contract = {
        "title": "Open this contract",
        "url": "/d/gatekeeper-contract?var-contract=${__data.fields.name:percentencode}"
        "&var-topic=${__data.fields.topic}&${__url_time_range}",
    }
    by_health = (
        listing(
            "Contracts by health",
            "Each topic's worst state. Rejecting is over the contract's errorRate (5% if it has none) in five minutes,"
            " or every record in an hour; unchecked has no live major;"
            " held keeps a flood of rejections waiting in the source.",
            f"sort_desc({health})",
            "name topic owner",
            "health",
            span=24,
        )
        .override_by_name("name", [model.DynamicConfigValue(id_val="links", value=[opens_contract])])
        .override_by_name("health", state_cells(HEALTH))
    )
    rejected = named(rate("records", topic, 'outcome="rejected"'))
    judged = named(rate("records", topic))
    panels = [
        number("Contracts", "Contracts being served.", "short", f"count(group by (contract) ({CONTRACTS}))"),
        number("Unhealthy topics", "Topics in any state but healthy.", "short", f"sum(({health}) > bool 0)", 1),
        number(
            "Rejected",
            "The share of records rejected just now.",
            "percentunit",
            f"sum({rejected}) / (sum({judged}) > 0)",
            0.05,
        ),
        number(
            "Breached windows",
            "Window rules whose last verdict failed.",
            "short",
            f"sum({named(f'1 - {passed}')}) or vector(0)",
            1,
        ),
        by_health,
        chart(
            "Rejection rate",
            "The share of each topic's records that is rejected.",
            "percentunit",
            {"{{name}}: {{topic}}": named(rejected_share(topic))},
        ),
        chart(
            "Rejections by owner", "Whose records are rejected.", "recps", {"{{owner}}": f"sum by (owner) ({rejected})"}
        ),
        listing(
            "Breached rules",
            "Window rules whose last verdict failed. Empty when all is well.",
            named(f"{passed} == 0"),
            "name topic rule severity owner",
        ),
        listing(
            "Owners",
            "How many of each owner's topics are not healthy.",
            f"sort_desc(sum by (owner) (({health}) > bool 0))",
            "owner",
            "unhealthy topics",
        ),
    ]
    owner = variable("owner", "Owner", "gatekeeper_contract_info", "owner", several=True)
    return board("fleet", "Which contracts are in trouble, and whose they are.", [owner], panels)


def contract() -> dashboard.Dashboard:
    here = 'topic="$topic"'

    def violations(label: str) -> Any:
        lines = {f"{{{{{label}}}}}": rate("violations", label, f'{here}, {label}!=""') + " > 0"}
        return chart(f"Violations by {label}", "A record counts once for each rule that it breaks.", "recps", lines, 8)

    def foreseen(counter: str, label: str, where: str = "") -> str:
        judged = f"({rate('coming_records', 'major', here)} > 0)"
        return f"{rate(counter, f'major, {label}', here + where)} / on (major) group_left () {judged}"

    def against_limits(title: str, description: str, unit: str, measure: str, span: int = 8) -> Any:
        limits = f'max by (rule, bound) (gatekeeper_window_limit{{{here}, measure="{measure}"}})'
        values = f"max by (rule) (gatekeeper_window_value{{{here}}}) and on (rule) {limits}"
        dashed = [
            model.DynamicConfigValue(id_val="custom.lineStyle", value={"fill": "dash", "dash": [10, 10]}),
            model.DynamicConfigValue(id_val="custom.fillOpacity", value=0),
            model.DynamicConfigValue(id_val="color", value={"mode": "fixed", "fixedColor": "red"}),
        ]
        panel = chart(title, description, unit, {"{{rule}}": values, "{{rule}} {{bound}}": limits}, span)
        return panel.line_interpolation(options.LineInterpolation.STEP_AFTER).override_by_query("B", dashed)

    def retention(kind: str, combined: str) -> str:
        seconds = f"{combined}(gatekeeper_retention_{kind}_seconds{{{here}}})"
        return f'label_replace({seconds}, "retention", "{kind}", "", "")'

    panels = [
        number("Records", "Records judged a second, by all workers.", "recps", rate("records", where=here)),
        number(
            "Rejected",
            "The share of records rejected just now. Red from 5%, even if the contract states an errorRate.",
            "percentunit",
            rejected_share("", here),
            0.05,
        ),
        number(
            "Newest record",
            "The age of the newest record read. The gate's own lag adds to it.",
            "s",
            f"time() - max(gatekeeper_newest_record_timestamp_seconds{{{here}}})",
        ),
        number(
            "Promises only written",
            "Promises that nothing enforces. `gatekeeper coverage` lists them.",
            "short",
            f"max(gatekeeper_unenforced_promises{{{here}}})",
        ),
        listing(
            "Hold",
            "Whether a flood of rejections is held back, its leading rule, and the major to blame if there is one.",
            f"topk(1, max by (rule, major) (gatekeeper_topic_held{{{here}}}))",
            "rule major",
            "state",
            8,
        ).override_by_name("state", state_cells(HOLDS)),
        chart(
            "Hold and retention used",
            "At 100%, a hold ends and its rejections become dead letters, or Kafka deletes records that still wait.",
            "percentunit",
            {
                "hold": f"max(gatekeeper_hold_used_ratio{{{here}}})",
                "retention": f"max(gatekeeper_retention_used_ratio{{{here}}})",
            },
            8,
        ).axis_soft_max(1),
        listing(
            "Waivers",
            "Rules that reject nothing for now. Empty unless one is waived.",
            f"1000 * max by (rule) (gatekeeper_waiver_end_timestamp_seconds{{{here}}})",
            "rule",
            "until",
            8,
        ).override_by_name("until", unit_cells("dateTimeAsIso")),
        *map(violations, ("rule", "field", "dimension")),
        against_limits(
            "rowCount",
            "Valid records in the last closed window, and the limits. timeOfAvailability shows here too.",
            "short",
            "rows",
        ),
        against_limits("Freshness", "The data's age at the last window's end, and the limit.", "s", "age"),
        against_limits("Other window rules", "Tolerances and aggregates, each in its own unit.", "short", "other"),
        against_limits(
            "Error rate",
            "The share rejected in the last closed window, and the limit. Empty without an errorRate.",
            "percent",
            "error_rate",
            12,
        ),
        against_limits(
            "Throughput",
            "Records for the contract's unit of time, and the limit. Empty without a throughput.",
            "short",
            "throughput",
            12,
        ),
        history(
            "Verdicts",
            "Since when each window rule has passed or failed.",
            f"min by (rule) (gatekeeper_window_passed{{{here}}})",
            "{{rule}}",
        ),
        chart(
            "Records by outcome",
            "Late and future-dated records are also counted under their outcome.",
            "recps",
            {
                "{{outcome}}": rate("records", "outcome", here),
                "late": rate("late_records", where=here),
                "dated ahead": rate("future_records", where=here),
            },
        ),
        listing(
            "Live versions",
            "The newest version of each live major, and who owns the contract.",
            f"group by (name, version, status, owner) (gatekeeper_contract_info{{{here}}})",
            "name version status owner",
        ),
        chart(
            "Records by major and schema",
            "Who has yet to move. A schema that no version registered counts as other.",
            "recps",
            {"major {{major}}, schema {{schema_id}}": rate("schema_records", "major, schema_id", here) + " > 0"},
            8,
        ),
        chart(
            "What a coming major would reject",
            "Shares of today's valid records. Empty unless a major is under notice.",
            "percentunit",
            {
                "major {{major}}: {{outcome}}": foreseen("coming_records", "outcome", ', outcome!="would_pass"'),
                "major {{major}}: {{rule}}": foreseen("coming_violations", "rule"),
            },
            8,
        ),
        chart(
            "Drift",
            "Records with a field that the contract lacks. `gatekeeper drift TOPIC` names the fields.",
            "recps",
            {"drifted": rate("drifted_records", where=here)},
            8,
        ),
        chart(
            "Unverified references",
            "Records that passed with no parent found, as its absence can't be proven. The worker's log says why.",
            "recps",
            {"{{rule}}": rate("unverified_records", "rule", here)},
        ),
        chart(
            "Wait for a parent",
            "How long the oldest child has waited. Empty without a reference.",
            "s",
            {"longest wait": f"max(gatekeeper_reference_wait_seconds{{{here}}})"},
        ),
        chart(
            "Parents known",
            "The values of each reference's target, on the worker that knows the fewest.",
            "short",
            {"{{target}}": f"min by (target) (gatekeeper_parents{{{here}}})"},
        ),
        listing(
            "Parents whole",
            "Whether every worker knows all of a target's values. If not, an orphan may pass as unverified.",
            f"min by (target) (gatekeeper_parents_whole{{{here}}})",
            "target",
            "parents",
        ).override_by_name("parents", state_cells(PARENTS)),
        listing(
            "Retention",
            "The contract's promise and the source's retention.ms, which is infinite if time deletes nothing."
            " If only the promise shows, the worker's log says why.",
            f"{retention('promised', 'max')} or {retention('configured', 'min')}",
            "retention",
            "duration",
        ).override_by_name("duration", unit_cells("s")),
        listing(
            "Milestones",
            "When each live major is released, loses support or ends. Empty unless the contract states a date.",
            f"sort(1000 * max by (major, milestone) (gatekeeper_milestone_timestamp_seconds{{{here}}}))",
            "major milestone",
            "date",
        ).override_by_name("date", unit_cells("dateTimeAsIso")),
    ]
    variables = [
        variable("contract", "Contract", "gatekeeper_contract_info", "name", several=False),
        variable("topic", "Topic", 'gatekeeper_contract_info{name="$contract"}', "topic", several=False),
    ]
    return board("contract", "Which rule one contract's records break, and since when.", variables, panels)


def service() -> dashboard.Dashboard:
    worker = 'instance=~"$worker"'
    process, both = f'job="gatekeeper", {worker}', f'{worker}, topic=~"$topic"'
    lag = f"max by (topic, partition) (gatekeeper_consumer_lag_records{{{both}}})"
    batches = f"sum by (le) (rate(gatekeeper_batch_seconds_bucket{{{worker}}}[$__rate_interval]))"
    paused = f"sum(max by (topic) (gatekeeper_topic_paused{{{both}}}))"
    not_judging = f"max by (topic) (gatekeeper_topic_not_judging{{{both}}})"

    def by_worker(title: str, description: str, unit: str, expression: str) -> Any:
        return chart(title, description, unit, {"{{instance}}": expression}, 8)

    panels = [
        number("Workers", "Workers that answer a scrape.", "short", f"sum(up{{{process}}}) or vector(0)"),
        number("Throughput", "Records judged and committed a second.", "recps", throughput("", both)),
        number("Lag", "Offsets not yet committed, over all partitions.", "short", f"sum({lag})"),
        number("Paused topics", "Topics in trouble on any worker, or paused by an operator.", "short", paused, 1),
        chart(
            "Not judging",
            "1 while a worker can't judge the topic, whatever the cause. Its status page says why.",
            "short",
            {"{{topic}}": not_judging},
            8,
        ),
        by_worker(
            "Skipped safety checks",
            "Checks that a worker's login may not make. Its log names the grants.",
            "short",
            f"sum by (instance) (gatekeeper_check_skipped{{{worker}}}) or 0 * sum by (instance) (up{{{process}}} == 1)",
        ),
        by_worker(
            "Clock skew",
            "How far a worker's clock is ahead of the broker's. The worker corrects for it.",
            "s",
            f"gatekeeper_clock_skew_seconds{{{worker}}}",
        ),
        chart("Throughput by topic", "Records committed a second.", "recps", {"{{topic}}": throughput("topic", both)}),
        chart(
            "Lag by partition",
            "The 20 partitions furthest behind.",
            "short",
            {"{{topic}} [{{partition}}]": f"topk(20, {lag})"},
        ),
        by_worker("Throughput by worker", "Records committed a second.", "recps", throughput("instance", both)),
        chart(
            "Batch time",
            "The time to judge and commit a batch.",
            "s",
            {f"p{rank}": f"histogram_quantile({rank / 100}, {batches})" for rank in (50, 99)},
            8,
        ),
        chart(
            "Aborts and registry errors",
            "Both are tried again. A few aborts in a rebalance are normal.",
            "ops",
            {"aborts": rate("aborts", where=worker), "registry errors": rate("registry_errors", where=worker)},
            8,
        ),
        chart(
            "Remembered keys",
            "Keys held to catch repeats.",
            "short",
            {"{{instance}}": f"sum by (instance) (gatekeeper_remembered_keys{{{both}}})"},
        ),
        chart(
            "Disk",
            "The space that keys use, and the space that is free. Topics with unique keys pause under 256 MiB free.",
            "bytes",
            {"{{instance}} {{space}}": f"gatekeeper_state_dir_bytes{{{worker}}}"},
        ),
        chart(
            "CPU",
            "Of one core. Near 100%, add a worker.",
            "percentunit",
            {"{{instance}}": f"rate(process_cpu_seconds_total{{{process}}}[$__rate_interval])"},
        ),
        chart("Memory", "Resident memory.", "bytes", {"{{instance}}": f"process_resident_memory_bytes{{{process}}}"}),
    ]
    variables = [
        variable("worker", "Worker", 'up{job="gatekeeper"}', "instance", several=True),
        variable("topic", "Topic", "gatekeeper_records_total", "topic", several=True),
    ]
    return board("service", "Whether the gate itself keeps up.", variables, panels)


def dashboards() -> dict[str, str]:
    """Each file's text, by its name."""
    encoder = JSONEncoder(sort_keys=True, indent=2)
    return {f"{make.__name__}.json": encoder.encode(make().build()) + "\n" for make in (fleet, contract, service)}


if __name__ == "__main__":
    for file_name, text in dashboards().items():
        (Path(__file__).parent / "dashboards" / file_name).write_text(text)
