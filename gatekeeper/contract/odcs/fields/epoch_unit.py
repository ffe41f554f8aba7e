"""`gatekeeper.epochUnit`, which says that a number is a time."""

from dataclasses import replace

from gatekeeper.contract.model.fields import INTEGERS, TIMES, Epoch, EpochUnit, Field, Kind, Type
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.values.epochs import unit_named
from gatekeeper.contract.values.physical_types import PhysicalType
from gatekeeper.contract.yaml.node import Node

_COUNTS = INTEGERS | {Kind.DOUBLE}


def with_epoch_unit(field: Field, physical: PhysicalType, setting: Node, options: Node) -> Field:
    """The field as the time that it means, in a unit that loses nothing."""
    if not (unit := setting.parsed(unit_named)):
        return field
    stated = field.type
    if stated.kind not in _COUNTS | TIMES:
        message = f"gatekeeper.epochUnit is for a number that is a time, but this is a {stated}"
        setting.error(Code.INVALID_VALUE, message, "use the logicalType timestamp, date, time or integer")
        return field
    if unit is EpochUnit.DAYS and stated.kind in (Kind.TIME, Kind.TIMESTAMP):
        setting.error(Code.INVALID_VALUE, f"a {stated.kind} can't be counted in days", "use logicalType: date")
        return field
    kind = Kind.DATE if unit is EpochUnit.DAYS else Kind.TIME if stated.kind is Kind.TIME else Kind.TIMESTAMP
    number = _number(kind, unit, physical.type.kind if physical.type and stated.kind in TIMES else stated.kind)
    scale = 0 if kind is Kind.DATE else max(unit.scale, 6 if number is Kind.DOUBLE else 3)
    is_local = kind is Kind.TIMESTAMP and (stated.local or options["timezone"].flag() is False)
    return replace(field, type=Type(kind, scale, local=is_local), epoch=Epoch(unit, number))


def _number(kind: Kind, unit: EpochUnit, stated: Kind) -> Kind:
    """What Avro writes the count as: the stated type, if it has room."""
    if stated in (Kind.LONG, Kind.DOUBLE):
        return stated
    if kind is Kind.TIMESTAMP:
        return Kind.INT if (stated, unit) == (Kind.INT, EpochUnit.SECONDS) else Kind.LONG
    return Kind.INT if unit.scale <= 3 else Kind.LONG
