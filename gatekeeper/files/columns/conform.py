"""Any polars frame to the contract's layout. A column fits by its kind of type, and each value by itself."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import CONTAINERS, TIMES, UNLISTED, Field, Kind, Path, show_path
from gatekeeper.engine.rules.columns import Transform
from gatekeeper.files.columns.casts import as_json, cast_for
from gatekeeper.files.columns.dtypes import VARIANT, Cast, stored_as
from gatekeeper.files.columns.layout import PAIR, constant, dtype_of, is_opaque
from gatekeeper.files.table import (
    ROW,
    WHOLE_FILE,
    Fault,
    Table,
    fault_frame,
    misfit,
    type_faults,
)
from gatekeeper.formats.protocol import UNKNOWN_FIELD


class _ValueCheck(NamedTuple):
    """Finds the values at a path that don't fit."""

    path: Path
    requirement: str
    failed: Transform
    of_column: bool = False
    """Whether one such value is a fault of the whole column."""


class _CastPlan(NamedTuple):
    convert: Transform
    checks: list[_ValueCheck]


def numbered(frame: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    return frame.with_columns(pl.int_range(first, first + frame.height, dtype=pl.Int64, eager=True).alias(ROW))


def conform(
    frame: pl.DataFrame, topic: Topic, *, decoded: bool = False, placeholders: bool = False, unfit: Collection[str] = ()
) -> Table:
    """The frame has a `ROW` column. `decoded` is for the decoder's frames, whose shape has been judged already.

    Those have booleans in the place of values that rules can't read, and so has any other with `placeholders`.
    `unfit` names the fields whose column has a value of another type elsewhere in the file.
    """
    planner = _CastPlanner(topic.rejects_unknown_fields, decoded=decoded, placeholders=decoded or placeholders)
    members = {name: dtype for name, dtype in frame.schema.items() if name != ROW}
    plans = planner.members(topic.record, members, lambda name, _: pl.nth(frame.get_column_index(name)))
    root = pl.col(ROW)
    laid_out = frame.select(*(plan.convert(root).alias(name) for name, plan in plans.items()), ROW)
    misfits, faults = planner.misfits, []
    for check in (check for plan in plans.values() for check in plan.checks):
        if not check.of_column:
            faults.append(type_faults(frame, check.path, check.failed(root), pl.lit(check.requirement)))
        elif show_path(check.path) in unfit or frame.select(check.failed(root).any()).item():
            misfits.append(misfit(check.path, check.requirement))
    return Table(laid_out, pl.concat([fault_frame(() if decoded else misfits), *faults]), frame.height)


class _CastPlanner:
    def __init__(self, rejects_unknown: bool, *, decoded: bool, placeholders: bool) -> None:
        self._rejects_unknown = rejects_unknown
        self._decoded = decoded
        self._placeholders = placeholders
        self.misfits: list[Fault] = []

    def members(
        self, record: Field, dtypes: Mapping[str, Any], reach: Callable[[str, pl.Expr], pl.Expr]
    ) -> dict[str, _CastPlan]:
        plans, unknown = {}, dict.fromkeys(dtypes)
        for child in record.children:
            names = [name for name in (child.name, *child.aliases) if name in dtypes]
            if names:
                plans[child.name] = _after(partial(reach, names[0]), self._plan(child, dtypes[names[0]]))
                unknown.pop(names[0], None)
            elif child.name == UNLISTED and unknown:
                plans[UNLISTED] = _unlisted({name: dtypes[name] for name in unknown}, reach)
            else:
                plans[child.name] = _filled(child, json.loads(child.default_json or "null"))
                if not child.may_be_absent:
                    self.misfits.append(misfit(child.path, "it is required, but the data has no such column"))
        if self._rejects_unknown:
            self.misfits += [
                Fault(WHOLE_FILE, "schema", show_path((*record.path, name[:100])), UNKNOWN_FIELD) for name in unknown
            ]
        return plans

    def _plan(self, field: Field, dtype: pl.DataType) -> _CastPlan:
        if dtype == pl.Null:
            return _filled(field, None)
        if isinstance(dtype, pl.BaseExtension) and not stored_as(dtype):
            return _after(lambda value: value.ext.storage(), self._plan(field, dtype.ext_storage()))  # type: ignore[arg-type]
        if plan := self._container(field, dtype) if field.type.kind in CONTAINERS else self._simple(field, dtype):
            return plan
        # A writer has to guess the type of a column that holds only nulls.
        why = f"the column is {_shown(dtype)}, but the contract says {field.type}"
        return _filled(field, None)._replace(checks=[_ValueCheck(field.path, why, pl.Expr.is_not_null, of_column=True)])

    def _simple(self, field: Field, dtype: pl.DataType) -> _CastPlan | None:
        is_ticks = self._decoded and field.type.kind in TIMES
        is_placeholder = self._placeholders and is_opaque(field) and dtype == pl.Boolean
        cast = Cast(lambda value: value.cast(dtype_of(field))) if is_ticks or is_placeholder else cast_for(field, dtype)
        if not cast or (_is_variant(dtype) and not is_opaque(field)):
            return None
        check = _ValueCheck(
            field.path, cast.requirement, lambda value: value.is_not_null() & cast.convert(value).is_null()
        )
        return _CastPlan(cast.convert, [check] if cast.requirement else [])

    def _container(self, field: Field, dtype: pl.DataType) -> _CastPlan | None:
        kind = field.type.kind
        if kind is Kind.RECORD:
            if not isinstance(dtype, pl.Struct) or _is_variant(dtype):
                return None
            return _struct(self.members(field, dtype.to_schema(), _part))
        if isinstance(dtype, pl.Array):
            inner = dtype.inner if len(dtype.shape) == 1 else pl.Array(dtype.inner, dtype.shape[1:])
            return _after(lambda value: value.arr.to_list(), self._plan(field, pl.List(inner)))
        if isinstance(dtype, pl.Map) and kind is Kind.MAP:
            pairs = pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))
            return _after(lambda value: value.map.entries(), self._plan(field, pairs))
        item: Any = dtype.inner if isinstance(dtype, pl.List) else None
        if item is None:
            return None
        if item == pl.Null:
            return _CastPlan(lambda value: value.cast(dtype_of(field)), [])
        if kind is Kind.ARRAY:
            return _listed(self._plan(field.children[0], item))
        if not isinstance(item, pl.Struct) or tuple(item.to_schema()) != PAIR:
            return None
        parts = {
            name: _after(partial(_part, name), self._plan(child, part))  # type: ignore[arg-type]
            for (name, part), child in zip(item, field.children, strict=True)
        }
        return _listed(_struct(parts))


def _unlisted(dtypes: Mapping[str, Any], reach: Callable[[str, pl.Expr], pl.Expr]) -> _CastPlan:
    def member(name: str, value: pl.Expr) -> pl.Expr:
        text = as_json(pl.Struct({name: dtypes[name]})).convert(pl.struct(value.alias(name)))
        return pl.when(value.is_not_null()).then(text.cast(pl.Binary))

    return _CastPlan(
        lambda value: pl.concat_list(member(name, reach(name, value)) for name in dtypes).list.drop_nulls(), []
    )


def _is_variant(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and VARIANT in (stored_as(inner) for _, inner in dtype)  # type: ignore[arg-type]


def _shown(dtype: pl.DataType) -> str:
    if stored := VARIANT if _is_variant(dtype) else stored_as(dtype):
        return stored.name
    return str(dtype.base_type() if dtype.is_nested() or isinstance(dtype, pl.Enum) else dtype)


def _part(name: str, value: pl.Expr) -> pl.Expr:
    return value.struct.field(name)


def _filled(field: Field, default: object) -> _CastPlan:
    # The condition gives the constant as many rows as the column has.
    return _CastPlan(lambda value: pl.when(value.is_null() | value.is_not_null()).then(constant(field, default)), [])


def _after(step: Transform, plan: _CastPlan) -> _CastPlan:
    def after_step(transform: Transform) -> Transform:
        return lambda value: transform(step(value))

    return _CastPlan(after_step(plan.convert), [each._replace(failed=after_step(each.failed)) for each in plan.checks])


def _struct(parts: Mapping[str, _CastPlan]) -> _CastPlan:
    def convert(value: pl.Expr) -> pl.Expr:
        members = (plan.convert(value).alias(name) for name, plan in parts.items())
        return pl.when(value.is_not_null()).then(pl.struct(members))

    return _CastPlan(convert, [check for plan in parts.values() for check in plan.checks])


def _listed(item: _CastPlan) -> _CastPlan:
    def any_item(failed: Transform) -> Transform:
        return lambda value: value.list.eval(failed(pl.element())).list.any()

    checks = [each._replace(failed=any_item(each.failed)) for each in item.checks]
    return _CastPlan(lambda value: value.list.eval(item.convert(pl.element())), checks)
