"""Builds dashboards/*.json with Grafana's SDK. After a change, run `python deploy/grafana/generate.py`."""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = model.DataSourceRef(type_val="prometheus", uid="gatekeeper-prometheus")

# One series a topic: every worker exports contract_info, once for each live major, and not at all with none live.
CONTRACTS = (
    "(topk by (contract, topic)"
    ' (1, group by (contract, topic, name, owner) (gatekeeper_contract_info{owner=~"$owner"}))'
    ' or label_replace(group by (contract, topic) (gatekeeper_live_majors{owner=~"$owner"})'
    ' unless on (contract, topic) gatekeeper_contract_info, "name", "$1", "contract", "(.*)"))'
)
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
VERDICTS = (("Failed", "red"), ("Passed", "green"))


def named(query: str) -> str:
    """Adds the contract's name and owner, and keeps only the chosen owners' topics."""
    return f"({query}) * on (contract, topic) group_left (name, owner) {CONTRACTS}"


def throughput(by: str, where: str) -> str:
    """Without what a worker judged before its first scrape, which would show as a speed that it never had."""
    return f"sum by ({by}) (rate(gatekeeper_records_total{{{where}}}[$__rate_interval]))"


def rate(counter: str, by: str = "", where: str = "", minutes: int = 0) -> str:
    """rate() misses what a counter holds at its first scrape, so a new series or process counts in full."""
    over, seconds = (f"{minutes}m", minutes * 60) if minutes else ("$__rate_interval", "($__rate_interval_ms / 1000)")
    series, started = f"gatekeeper_{counter}_total{{{where}}}", 'process_start_time_seconds{job="gatekeeper"}'
    born = f"max_over_time({series}[{over}]) unless last_over_time({series}[1h] offset {over})"
    restarted = f"{series} > 0 and on (job, instance) {started} != last_over_time({started}[1h] offset {over})"
    return f"sum by ({by}) ((({born}) or ({restarted})) / {seconds} or rate({series}[{over}]))"


def rejected_share(by: str, where: str = "", minutes: int = 0) -> str:
    rejected = ", ".join(filter(None, (where, 'outcome="rejected"')))
    return f"{rate('records', by, rejected, minutes)} / ({rate('records', by, where, minutes)} > 0)"


def described(panel: Any, title: str, description: str, unit: str, span: int, height: int = 8) -> Any:
    return panel.title(title).description(description).unit(unit).datasource(SOURCE).span(span).height(height)


def query(expression: str, reference: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).ref_id(reference)


def colours(*steps: model.Threshold) -> dashboard.ThresholdsConfig:
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(list(steps))


def words(states: tuple[tuple[str, str], ...]) -> list[model.ValueMap]:
    results = {str(n): model.ValueMappingResult(text=text, color=colour) for n, (text, colour) in enumerate(states)}
    return [model.ValueMap(options=results)]


def state_cells(states: tuple[tuple[str, str], ...]) -> list[model.DynamicConfigValue]:
    return [
        model.DynamicConfigValue(id_val="mappings", value=words(states)),
        model.DynamicConfigValue(id_val="custom.cellOptions", value={"type": "color-background"}),
    ]


def number(title: str, description: str, unit: str, expression: str, red_from: float | None = None) -> Any:
    red = [] if red_from is None else [model.Threshold(value=red_from, color="red")]
    return (
        described(stat.Panel(), title, description, unit, 6, 4)
        .with_target(query(expression).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(colours(model.Threshold(color="green"), *red))
    )


def chart(title: str, description: str, unit: str, lines: dict[str, str], span: int = 12) -> Any:
    """`lines` holds each query by its legend."""
    panel = described(timeseries.Panel(), title, description, unit, span).axis_soft_min(0).fill_opacity(10)
    for reference, (legend, expression) in zip("ABC", lines.items(), strict=False):
        panel.with_target(query(expression, reference).range().legend_format(legend))
    legend_options = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    return panel.legend(legend_options.placement(options.LegendPlacement.BOTTOM))


def listing(title: str, description: str, expression: str, columns: str, value: str = "", span: int = 12) -> Any:
    """A table of the labels in `columns`, and of the value if it has a heading."""
    layout = {
        "excludeByName": {"Time": True, "contract": True, "Value": not value},
        "indexByName": {name: index for index, name in enumerate([*columns.split(), "Value"])},
        "renameByName": {"Value": value} if value else {},
    }
    return (
        described(table.Panel(), title, description, "short", span)
        .with_target(query(expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=layout))
    )


def history(title: str, description: str, expression: str, legend: str) -> Any:
    return (
        described(statetimeline.Panel(), title, description, "none", 24, 6)
        .with_target(query(expression).range().legend_format(legend))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED))
        .mappings(words(VERDICTS))
    )


def variable(name: str, label: str, series: str, source_label: str, *, several: bool) -> dashboard.QueryVariable:
    made = (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(f"label_values({series}, {source_label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    everything = model.VariableOption(selected=True, text="All", value="$__all")
    return made.multi(True).include_all(True).all_value(".*").current(everything) if several else made


def board(name: str, description: str, variables: list[Any], panels: list[Any]) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Gatekeeper").type(model.DashboardLinkType.DASHBOARDS).tags(["gatekeeper"])
    made = (
        dashboard.Dashboard(f"Gatekeeper: {name}")
        .uid(f"gatekeeper-{name}")
        .description(description)
        .tags(["gatekeeper"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .links([others.keep_time(True)])
        .variables(variables)
    )
    for panel_id, panel in enumerate(panels, 1):
        made.with_panel(panel.id(panel_id))
    return made


def fleet() -> dashboard.Dashboard:
    topic = "contract, topic"
    passed = f"min by ({topic}, rule, severity) (gatekeeper_window_passed)"
    # The first that holds wins. The numbers index HEALTH.
    health = named(
        f"6 * (max by ({topic}) (gatekeeper_topic_held) == 1)"
        f" or 5 * (max by ({topic}) (gatekeeper_topic_paused) == 1)"
        f" or 4 * (max by ({topic}) (gatekeeper_topic_not_judging) == 1)"
        f" or 3 * group by ({topic}) (gatekeeper_window_passed == 0)"
        f" or 2 * group by ({topic}) ({rejected_share(topic, minutes=5)} > 0.05)"
        f" or 2 * group by ({topic}) ({rejected_share(topic, minutes=60)} == 1)"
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
            "Each topic's worst state. Rejecting is over 5% in five minutes, or every record in an hour;"
            " unchecked has no live major; held keeps a flood of rejections waiting in the source.",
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

    def against_limits(title: str, description: str, unit: str, measure: str) -> Any:
        limits = f'max by (rule, bound) (gatekeeper_window_limit{{{here}, measure="{measure}"}})'
        values = f"max by (rule) (gatekeeper_window_value{{{here}}}) and on (rule) {limits}"
        dashed = [
            model.DynamicConfigValue(id_val="custom.lineStyle", value={"fill": "dash", "dash": [10, 10]}),
            model.DynamicConfigValue(id_val="custom.fillOpacity", value=0),
            model.DynamicConfigValue(id_val="color", value={"mode": "fixed", "fixedColor": "red"}),
        ]
        panel = chart(title, description, unit, {"{{rule}}": values, "{{rule}} {{bound}}": limits}, 8)
        return panel.line_interpolation(options.LineInterpolation.STEP_AFTER).override_by_query("B", dashed)

    panels = [
        number("Records", "Records judged a second, by all workers.", "recps", rate("records", where=here)),
        number("Rejected", "The share of records rejected just now.", "percentunit", rejected_share("", here), 0.05),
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
        ).override_by_name("until", [model.DynamicConfigValue(id_val="unit", value="dateTimeAsIso")]),
        *map(violations, ("rule", "field", "dimension")),
        against_limits("rowCount", "Valid records in the last closed window, and the limits.", "short", "rows"),
        against_limits("Freshness", "The data's age at the last window's end, and the limit.", "s", "age"),
        against_limits("Other window rules", "Tolerances and aggregates, each in its own unit.", "short", "other"),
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
