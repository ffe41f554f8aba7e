"""`gatekeeper run`."""

import gc
import logging
import os
import signal
import threading
from functools import partial
from typing import Annotated, Literal

import typer

from gatekeeper import __version__
from gatekeeper.cli.options import BootstrapServers, ConfigFile, GuaranteeOption, RegistryUrl
from gatekeeper.garbage import RARE_THRESHOLD

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 8.0


def build_description() -> str:
    from gatekeeper.formats.avro.primitives import COMPILED

    build = "compiled record path" if COMPILED else "interpreted record path; install with a C compiler for speed"
    return f"gatekeeper {__version__} ({build})"


def run(
    group: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Workers in one group share the partitions. Default: gatekeeper."),
    ] = None,
    mode: Annotated[
        Literal["enforce", "audit", "observe"] | None,
        typer.Option(
            metavar="NAME",
            help="enforce (the default) routes every record, audit only copies bad ones, observe only counts.",
        ),
    ] = None,
    guarantee: GuaranteeOption = None,
    contract: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Serve only this contract. Repeatable.")
    ] = None,
    start_from: Annotated[
        Literal["earliest", "latest"] | None,
        typer.Option(
            "--from",
            metavar="END",
            help="earliest (the default) or latest, for a topic new to the group.",
        ),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="For the status page, /metrics, /healthz and /readyz. Default: 127.0.0.1:9464."
        ),
    ] = None,
    log_format: Annotated[
        Literal["text", "json"] | None, typer.Option(metavar="NAME", help="text (the default) or json.")
    ] = None,
    until_caught_up: Annotated[
        bool, typer.Option("--until-caught-up", help="Exit after the records that were there at the start.")
    ] = False,
    create_topics: Annotated[
        bool | None,
        typer.Option(help="Create missing output and state topics. Default: on.", rich_help_panel="Topics"),
    ] = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Enforce the registered contracts: valid records to TOPIC.valid, the rest to TOPIC.dlq."""
    stop = _stop_on_signals()
    # Batches are small for polars, and its threads would cost more than they save. Scale with workers.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    # Contracts and batches are many objects and no cycles, so frequent collections would only cost time.
    gc.set_threshold(RARE_THRESHOLD)
    from gatekeeper.cli.logs import start_logging, without_exception_text
    from gatekeeper.clock import now_ms
    from gatekeeper.service.monitoring.board import StatusBoard
    from gatekeeper.service.monitoring.metrics import Metrics
    from gatekeeper.service.monitoring.server import Health, serving
    from gatekeeper.service.monitoring.show_command import show_command
    from gatekeeper.service.worker import Worker
    from gatekeeper.settings import load_settings

    settings = load_settings(
        config,
        group=group,
        mode=mode,
        guarantee=guarantee,
        contracts=contract or None,
        listen=listen,
        log_format=log_format,
        create_topics=create_topics,
        bootstrap_servers=bootstrap_servers,
        registry_url=registry_url,
        **{"from": start_from},
    )
    clients, registry = settings.connect_kafka(), settings.connect_registry()
    start_logging(settings.log_format)
    metrics, health = Metrics(), Health()
    board = StatusBoard(settings.group, settings.mode_of, partial(show_command, settings), now_ms())
    with serving(*settings.listen_address, metrics, health, board) as port:
        worker = Worker(settings, clients, registry, metrics, health, board)
        address = f"http://{settings.listen.rpartition(':')[0]}:{port}"
        log.info(
            "%s: group %s, %s, %s; status page at %s/ and metrics at %s/metrics",
            build_description(),
            settings.group,
            settings.mode,
            settings.guarantee,
            address,
            address,
        )
        gc.freeze()
        with without_exception_text():
            worker.run(stop, until_caught_up=until_caught_up)


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()

    def exit_now() -> None:
        log.warning("Kafka doesn't answer, so the worker exits without waiting; uncommitted records will be read again")
        os._exit(0)

    def request_stop(*_: object) -> None:
        if not stop.is_set():
            stop.set()
            deadline = threading.Timer(_SHUTDOWN_SECONDS, exit_now)
            deadline.daemon = True
            deadline.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request_stop)
    return stop
