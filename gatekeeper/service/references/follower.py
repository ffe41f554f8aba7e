"""Keeps one target's parents up to date, on a thread of its own, so that loading them holds up no other topic."""

import ctypes
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache
from confluent_kafka import KafkaException
from polars.exceptions import PanicException

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.contract.model.rules import Target
from gatekeeper.engine.references.orphans import Parents
from gatekeeper.engine.references.parent_records import ParentDecoder
from gatekeeper.engine.references.waiting import LONG_AGO, Standing
from gatekeeper.errors import UnavailableError
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.keystore.database import Database, KeyStoreError
from gatekeeper.parents.reader import OutdatedError, ParentReader, ParentSource
from gatekeeper.parents.survey import ParentTopicError
from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.proof import proven_answers
from gatekeeper.registry.references import target_versions
from gatekeeper.registry.resolver import SchemaResolver
from gatekeeper.service.bug_report import bug_report

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_AWAITED_SECONDS = 1.0
_UNVERIFIABLE = Standing(Parents(), -LONG_AGO, -LONG_AGO)


@dataclass(frozen=True)
class FollowerTools:
    clients: Clients
    settings: ServiceSettings
    catalog: ContractCatalog
    new_resolver: Callable[[str], SchemaResolver]
    now_ms: Callable[[], int]


class ParentReport(NamedTuple):
    standing: Standing = Standing()
    parents: int = 0
    doubt: str = ""
    """Why absence proves nothing."""
    obstacle: str = "they are being read"
    """The likeliest reason, should the proof grow old."""
    problem: str = ""
    """What will stay in the way until someone acts."""


class ParentFollower:
    def __init__(self, tools: FollowerTools, target: Target, database: Database) -> None:
        self.database = database
        self.report = ParentReport()
        """Replaced whole, and always before the parents that it names are erased."""
        self.awaited_at = LONG_AGO
        self._tools, self._target = tools, target
        self._resolver = tools.new_resolver(target.topic)
        self._writers = LRUCache[SchemaRef, WriterSchema](1_000)
        self._has_asked_registry = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="parents", daemon=True)
        self._thread.start()

    def stop(self, seconds: float = 0) -> bool:
        """True once it writes no more."""
        self._stop.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    @property
    def is_stopping(self) -> bool:
        return self._stop.is_set()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._follow()
                continue
            except NotEnforceableError as reason:
                self.report = ParentReport(_UNVERIFIABLE, doubt=str(reason))
            except OutdatedError:
                self.report = ParentReport()
            except (ParentTopicError, KeyStoreError) as fault:
                self.report = ParentReport(problem=str(fault))
            except (KafkaException, UnavailableError) as fault:
                self.report = ParentReport(obstacle=describe(fault), problem=self.report.problem)
            except (Exception, PanicException) as fault:
                self.report = ParentReport(problem=bug_report(fault))
            self._stop.wait(_RETRY_SECONDS)

    def _follow(self) -> None:
        tools, target, versions = self._tools, self._target, self._versions()
        self.report = ParentReport(problem=self.report.problem)
        source = ParentSource(
            tools.clients, tools.settings, target, versions, partial(self._look_up, versions), tools.now_ms
        )
        with closing(ParentReader(source, self.database)) as reader:
            checked_at = opened_at = time.monotonic()
            while not self._stop.is_set():
                if (now := time.monotonic()) > checked_at + _RETRY_SECONDS:
                    checked_at, newest = now, self._versions()
                    if newest != versions and ParentDecoder(target, newest).shapes != reader.decoder.shapes:
                        raise OutdatedError
                    versions = newest
                obstacle = self._step(reader)
                if (
                    self.report.standing.current_at == LONG_AGO != reader.standing.current_at
                    and not self.report.problem
                ):
                    log.info("%s: %s known", target, counted(reader.count, "parent"))
                    _give_back_memory()
                # A denial takes a moment to come again.
                problem = self.report.problem * (now < opened_at + _RETRY_SECONDS)
                self.report = ParentReport(reader.standing, reader.count, reader.doubt, obstacle, problem)

    def _step(self, reader: ParentReader) -> str:
        try:
            reader.step(is_awaited=time.monotonic() < self.awaited_at + _AWAITED_SECONDS)
        except ParentTopicError:
            raise
        except (KafkaException, UnavailableError) as fault:
            self._stop.wait(_RETRY_SECONDS)
            return describe(fault)
        if blocked := reader.blocked:
            return f"a producer's open transaction holds up partition {first_few(blocked)} of {self._target.topic}"
        return ParentReport().obstacle

    def _versions(self) -> list[Topic]:
        """The catalog may have read the child's contract a moment before its parent's."""
        catalog, target = self._tools.catalog, self._target
        if not self._has_asked_registry:
            with suppress(NotEnforceableError):
                return target_versions(catalog.history(target.contract_id), target, self._tools.now_ms())
            catalog.refresh_contract(target.contract_id)
            self._has_asked_registry = True
        return target_versions(catalog.history(target.contract_id), target, self._tools.now_ms())

    def _look_up(self, versions: Sequence[Topic], records: Records) -> Writers:
        topic, named = self._target.topic, named_schemas(records.schemas)
        writers = {each: self._writers[each] for each in named if each in self._writers}
        if unknown := named - writers.keys():
            missing = self._tools.settings.missing_schemas(topic)
            answers = proven_answers(self._resolver, topic, versions[:1], unknown, dict(self._writers), missing)
            self._writers.update({each: answer for each, answer in answers.items() if answer})
            writers |= {each: answer or missing_schema(each) for each, answer in answers.items()}
        return writers


def _give_back_memory() -> None:
    """A long load leaves tens of megabytes free in this thread's arena, which glibc lends to no other thread."""
    with suppress(AttributeError):  # Other C libraries have no such call.
        ctypes.CDLL(None).malloc_trim(0)
