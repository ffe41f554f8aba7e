"""The kinds of panel and variable that the dashboards are made of."""

from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = model.DataSourceRef(type_val="prometheus", uid="gatekeeper-prometheus")
VERDICTS = (("Failed", "red"), ("Passed", "green"))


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


def unit_cells(unit: str) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val="unit", value=unit)]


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
