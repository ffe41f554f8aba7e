"""A contract tried on its topics' recent records."""

from collections.abc import Iterator, Sequence

from gatekeeper.backtest.comparison import Comparison
from gatekeeper.backtest.report import Report, topic_report
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.kafka.sample import Sampler
from gatekeeper.kafka.scan import ProgressBar
from gatekeeper.keystore.store import temporary_store
from gatekeeper.parents.snapshot import read_parents
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.registry.majors import with_candidate
from gatekeeper.settings import Settings


def topic_reports(
    contract: DataContract,
    topics: Sequence[Topic],
    settings: Settings,
    bar: ProgressBar,
    *,
    since_ms: int | None = None,
    limit: int | None = None,
) -> Iterator[Report]:
    """For those of the contract's topics that are given. Raises UsageError or UnavailableError."""
    registry, names = settings.connect_registry(), [each.name for each in topics]
    sampler = Sampler(settings.connect_kafka(), settings)
    for name in names:
        sampler.existing_partitions(name)  # Fails on a missing topic before the others are read.
    contracts = ContractLookup(registry, names[0])
    contract = contracts.as_registered(contract)
    for topic in (each for each in contract.topics if each.name in names):
        lookup = contracts.of_topic(topic.name)
        live, versions = lookup.live_majors(), lookup.versions(contract)
        candidate = with_candidate(live, contract, topic, lookup.schema_ids(topic) if live else ())
        sample = sampler.find(topic.name, since_ms=since_ms, limit=limit)
        rules = (rule for major in (*candidate, *live) for rule in major.topic.rules)
        with (
            read_parents(sampler, lookup, rules, bar, candidate=contract) as parents,
            bar(topic.name) as progress,
            temporary_store(settings.max_remembered_keys) as store,
        ):
            is_wide = topic.name not in settings.unique_by_partition
            sides = contract, candidate, live, versions
            comparison = Comparison(sample, *sides, store, parents, may_be_topic_wide=is_wide)
            for batch in sampler.read(sample, progress):
                writers = lookup.writers_for((piece.records for piece in batch), [topic])
                comparison.add(batch, writers, now_ms())
            comparison.finish()
        yield topic_report(comparison)
