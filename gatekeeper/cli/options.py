"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import REASON_CHARACTERS, point_in_time
from gatekeeper.contract.model.names import TOPIC_NAME
from gatekeeper.errors import UsageError


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


Paths = Annotated[list[Path], typer.Argument(metavar="PATH", help="Contracts, or folders of them.")]
ContractFile = Annotated[Path, typer.Argument(metavar="CONTRACT", help="The contract's file.")]
ContractId = Annotated[str, typer.Argument(metavar="ID", help="The contract's id.")]
Variables = Annotated[
    list[str] | None,
    typer.Option(
        "--var",
        metavar="NAME[=VALUE]",
        help="The value of `${NAME}` in a contract. NAME alone reads it from the environment. Repeatable.",
    ),
]
Products = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH", help="Data products (ODPS files, or a folder of them) that read contracts. Repeatable."
    ),
]
SampleSince = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Records from this time on, or from a duration ago such as `2h`.")
]
Formatted = Annotated[OutputFormat, typer.Option("--format", help="The output format.")]
RegistryUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The schema registry. Or set GATEKEEPER_REGISTRY_URL.")
]
BootstrapServers = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="The Kafka cluster. Or set GATEKEEPER_BOOTSTRAP_SERVERS."),
]
GuaranteeOption = Annotated[
    Literal["exactly-once", "at-least-once"] | None,
    typer.Option(metavar="NAME", help="exactly-once (the default), or at-least-once for brokers without transactions."),
]
GroupName = Annotated[str | None, typer.Option(metavar="NAME", help="The service's group. Default: gatekeeper.")]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", envvar="GATEKEEPER_CONFIG", metavar="FILE", help="The settings file. Default: ./gatekeeper.yaml."
    ),
]


def _reason(text: str | None) -> str | None:
    if text is not None and not 0 < len(text.strip()) <= REASON_CHARACTERS:
        raise UsageError(f"--reason must say why, in at most {REASON_CHARACTERS} characters")
    # Bytes that are not UTF-8 arrive as halves of surrogate pairs, which JSON can't store.
    return text and text.strip().encode(errors="replace").decode()


def _topic_name(text: str) -> str:
    if not TOPIC_NAME.fullmatch(text):
        raise UsageError(f"{text!r} is not a topic name")
    return text


_REASON = typer.Option(metavar="TEXT", callback=_reason, help="Why. It is kept, with your name.")
Reason = Annotated[str, _REASON]
OptionalReason = Annotated[str | None, _REASON]
SourceTopic = Annotated[str, typer.Argument(metavar="TOPIC", callback=_topic_name, help="The source topic.")]


def time_ms(flag: str, text: str | None) -> int | None:
    """The value of a flag that takes a time, or a duration ago."""
    if text is None:
        return None
    try:
        return point_in_time(text, now_ms())
    except ValueError as fault:
        raise UsageError(f"{flag}: {fault}") from None


def past_time_ms(flag: str, text: str | None) -> int | None:
    if (found := time_ms(flag, text)) is not None and found > now_ms():
        raise UsageError(f"{flag}: {text} is in the future; a time without an offset is in UTC")
    return found
