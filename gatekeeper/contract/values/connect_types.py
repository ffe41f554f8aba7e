"""The logical types of Kafka Connect and Debezium, by the names that their schemas give them."""

from dataclasses import dataclass, replace
from typing import Any

from gatekeeper.contract.model.fields import MAX_PRECISION, VARIABLE_DECIMAL, Field, Kind, Type
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.values import times

DECIMAL_NAME = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL_NAME = "io.debezium.data.VariableScaleDecimal"
UUID_NAME = "io.debezium.data.Uuid"

_DEFAULT_PRECISION = 64  # What the Avro converters assume.


@dataclass(frozen=True)
class LogicalType:
    wire: Kind
    """What its values are written as."""
    meant: Type
    is_zoned: bool = False
    """Whether its text has a true offset. Other text ends in a Z, though the database knew no zone."""

    def fits(self, promised: Type) -> bool:
        """In any unit or scale, since each value is converted."""
        return promised.kind is self.meant.kind and not (promised.local and self.is_zoned)


_DATE = Type(Kind.DATE)
_NAMED = {
    "org.apache.kafka.connect.data.Date": LogicalType(Kind.INT, _DATE),
    "org.apache.kafka.connect.data.Time": LogicalType(Kind.INT, Type(Kind.TIME, 3)),
    "org.apache.kafka.connect.data.Timestamp": LogicalType(Kind.LONG, Type(Kind.TIMESTAMP, 3)),
    "io.debezium.time.Date": LogicalType(Kind.INT, _DATE),
    "io.debezium.time.Time": LogicalType(Kind.INT, Type(Kind.TIME, 3)),
    "io.debezium.time.MicroTime": LogicalType(Kind.LONG, Type(Kind.TIME, 6)),
    "io.debezium.time.NanoTime": LogicalType(Kind.LONG, Type(Kind.TIME, 9)),
    "io.debezium.time.Timestamp": LogicalType(Kind.LONG, Type(Kind.TIMESTAMP, 3)),
    "io.debezium.time.MicroTimestamp": LogicalType(Kind.LONG, Type(Kind.TIMESTAMP, 6)),
    "io.debezium.time.NanoTimestamp": LogicalType(Kind.LONG, Type(Kind.TIMESTAMP, 9)),
    "io.debezium.time.ZonedTime": LogicalType(Kind.STRING, Type(Kind.TIME, 6), is_zoned=True),
    "io.debezium.time.ZonedTimestamp": LogicalType(Kind.STRING, Type(Kind.TIMESTAMP, 6), is_zoned=True),
    "io.debezium.time.IsoDate": LogicalType(Kind.STRING, _DATE),
    "io.debezium.time.IsoTime": LogicalType(Kind.STRING, Type(Kind.TIME, 6)),
    "io.debezium.time.IsoTimestamp": LogicalType(Kind.STRING, Type(Kind.TIMESTAMP, 6)),
    VARIABLE_DECIMAL_NAME: LogicalType(Kind.RECORD, VARIABLE_DECIMAL),
}


def connect_type(name: object, wire: Kind | None, parameters: Any = None) -> LogicalType | None:
    """Takes what a producer's schema says. A name that is unknown, or on the wrong type, is ignored."""
    if name == DECIMAL_NAME and wire is Kind.BYTES and isinstance(parameters, dict):
        scale, precision = (_whole(parameters.get(key)) for key in ("scale", "connect.decimal.precision"))
        precision = precision if precision and 0 < precision <= MAX_PRECISION else _DEFAULT_PRECISION
        return None if scale is None else LogicalType(wire, Type(Kind.DECIMAL, scale, precision))
    found = _NAMED.get(name) if isinstance(name, str) else None
    return found if found and found.wire is wire else None


def own_text_type(field: Field) -> LogicalType | None:
    """For a time that the contract's own Avro writes as text."""
    found = connect_type(field.avro.time_text, Kind.STRING)
    return found if found and found.fits(field.type) else None


def text_reader(field: Field, written: LogicalType) -> Field:
    """The field by which `text_ticks` reads this type's text."""
    return replace(field, time_format="", zoneless=False, timezone=field.timezone if written.is_zoned else "UTC")


def text_ticks(reader: Field, written: LogicalType, text: str) -> int:
    """Raises ValueError, with the demand."""
    return times.ticks(reader, text if written.is_zoned else text.removesuffix("Z"))


def time_text(field: Field, written: LogicalType, ticks: int) -> str:
    """As Debezium writes it: in UTC."""
    type_ = field.type
    if type_.kind is Kind.TIME and written.is_zoned and (offset := min(times.usual_offsets(field.timezone))):
        ticks = (ticks - offset * 10**type_.scale) % (DAY_SECONDS * 10**type_.scale)
    text = times.show(type_, ticks)
    return text if text.endswith(("Z", "infinity")) else f"{text}Z"


def _whole(parameter: object) -> int | None:
    try:
        return int(str(parameter)[:9])
    except ValueError:
        return None
