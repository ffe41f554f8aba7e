"""Whether anyone still needs a major: a data product, or a producer whose records still arrive."""

from collections.abc import Iterator
from dataclasses import dataclass

from gatekeeper.cli.product_files import LoadedProducts
from gatekeeper.cli.render.output import remark
from gatekeeper.cli.render.progress import progress_bar
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.contract.model.literals import first_few, rfc3339
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.governance.impact import dependants
from gatekeeper.kafka.consumer_groups import reading_groups
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.registry.majors import live_majors
from gatekeeper.registry.notice import forcing
from gatekeeper.settings import Settings

RECENT_MS = 3_600_000
MOST_RECORDS = 1_000_000


@dataclass(frozen=True)
class RetirementChecker:
    settings: Settings
    products: LoadedProducts
    since_ms: int | None = None

    def __call__(self, history: ContractHistory, retirement: Entry) -> None:
        for file, finding in self.products.errors:
            message = f"{file}:{finding.position.line} may be a product that needs this major, but {finding.message}"
            raise RefusalError(Position(), finding.code, message, finding.fix)
        reasons = []
        if needy := dependants(self.products.products, retirement.id, retirement.major, [*history.live_majors]):
            reasons.append(f"it is needed by {first_few(needy, 20)}")
        if self.settings.bootstrap_servers:
            topics = list(history.majors[retirement.major][-1].schema_ids)
            reasons += [
                f"{each}, which no other major would take" for each in self._stranded(history, retirement, topics)
            ]
            self._name_groups(topics)
        else:
            remark("note: no Kafka cluster is set, so it was not checked whether producers have moved")
        if reasons:
            message = f"major {retirement.major} is still in use: {'; '.join(reasons)}"
            raise RefusalError(Position(), Code.MAJOR_IN_USE, message, forcing(retirement))

    def _stranded(self, history: ContractHistory, retirement: Entry, topics: list[str]) -> Iterator[str]:
        from gatekeeper.backtest.retirement import StrandedRecords
        from gatekeeper.kafka.sample import Sampler
        from gatekeeper.registry.lookup import ContractLookup

        sampler, after = Sampler(self.settings.connect_kafka(), self.settings), history.followed_by(retirement)
        since_ms = now_ms() - RECENT_MS if self.since_ms is None else self.since_ms
        for topic in topics:
            try:
                sample = sampler.find(topic, since_ms=since_ms, limit=MOST_RECORDS)
            except UsageError as absence:
                remark(f"note: {absence}, so its records were not checked")
                continue
            if sample.whole_from_ms > since_ms:
                remark(f"note: {topic} is busy, so only its records since {rfc3339(sample.whole_from_ms)} were checked")
            stranded = StrandedRecords(topic, live_majors(history, topic), live_majors(after, topic))
            lookup = ContractLookup(self.settings.connect_registry(), topic)
            with progress_bar(topic) as progress:
                for records in (each.records for batches in sampler.read(sample, progress) for each in batches):
                    stranded.add(records, lookup.writers_for([records]), now_ms())
            if stranded.by_schema:
                yield str(stranded)

    def _name_groups(self, topics: list[str]) -> None:
        read = [name for topic in topics for name in (topic, self.settings.valid_topic(topic))]
        try:
            if groups := reading_groups(self.settings.connect_kafka(), read, without=self.settings.group):
                remark(f"note: consumer groups: {first_few(groups, 50)}")
        except UnavailableError as fault:
            remark(f"note: {fault}")
