"""Who is on the other end of the changes that `diff` found: data products, and consumer groups."""

from pathlib import Path

from gatekeeper.cli.baselines.diff import DiffReport, VersionPair
from gatekeeper.cli.product_files import LoadedProducts
from gatekeeper.errors import UnavailableError
from gatekeeper.governance.changes import Bump
from gatekeeper.governance.impact import broken_products, unknown_fields


def add_products(report: DiffReport, loaded: LoadedProducts) -> None:
    report.findings += loaded.errors
    for pair in report.comparisons:
        if pair.old and pair.changes:
            pair.broken_products.extend(broken_products(loaded.products, pair.old, pair.new, pair.changes))
            report.notes += [
                f"{product} says that it reads {name}, which {pair.old.id} {pair.old.version} lacks, "
                "so it is taken to read every field"
                for product, name in unknown_fields(loaded.products, pair.old)
            ]


def add_groups(report: DiffReport, config: Path | None, bootstrap_servers: str | None) -> None:
    """Only if a cluster is set. One that can't be asked fails no pull request."""
    if not any(map(_broken_topics, report.comparisons)):
        return
    from gatekeeper.kafka.consumer_groups import reading_groups
    from gatekeeper.settings import load_settings

    settings = load_settings(config, bootstrap_servers=bootstrap_servers)
    if not settings.bootstrap_servers:
        return
    read = [
        {name for topic in _broken_topics(pair) for name in (topic, settings.valid_topic(topic))}
        for pair in report.comparisons
    ]
    try:
        groups = reading_groups(settings.connect_kafka(), set().union(*read), without=settings.group)
    except UnavailableError as fault:
        report.notes.append(f"no consumer group is named, as {fault}")
        return
    for pair, topics in zip(report.comparisons, read, strict=True):
        pair.groups.extend(each for each in groups if each.topic in topics)


def _broken_topics(pair: VersionPair) -> list[str]:
    broken = {change.topic for change in pair.changes if change.code.bump is Bump.MAJOR}
    return [topic.name for topic in pair.old.topics if broken & {topic.name, ""}] if pair.old else []
