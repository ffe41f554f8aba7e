"""Running a plain pandera schema, with classified values kept out of what it reports."""

import copy
from collections.abc import Collection

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from gatekeeper.files.pandera.checks import WHOLE_FRAME, ReasonCheck

CONCEALED = "(classified)"


def validate_concealing(
    schema: pa.DataFrameSchema, frame: pl.DataFrame, classified: Collection[str], *, lazy: bool
) -> list[SchemaError]:
    """Returns the failures, or only the first unless `lazy`. It changes the schema's checks."""
    for owner in (schema, *schema.columns.values()) if classified else ():
        if isinstance(owner, pa.DataFrameSchema) or owner.regex or owner.name in classified:
            owner.checks = [_without_examples(each) if each.raise_warning else each for each in owner.checks]
    try:
        schema.validate(frame, lazy=lazy)
    except SchemaError as error:
        return [_reworded(error, classified)]
    except SchemaErrors as errors:
        return [_reworded(each, classified) for each in errors.schema_errors]
    return []


def _without_examples(check: pa.Check) -> pa.Check:
    """A warning is issued at once, so its examples can't be concealed afterwards."""
    check = copy.copy(check)
    check.n_failure_cases = 0
    return check


def _reworded(error: SchemaError, classified: Collection[str]) -> SchemaError:
    name, cases = getattr(error.check, "name", error.check), error.failure_cases
    if isinstance(error.check, ReasonCheck) and error.check_output is not None:
        if (
            isinstance(cases, pl.DataFrame) and WHOLE_FRAME in error.check_output.columns
        ):  # pandera would blame the first row.
            error.failure_cases = cases.item()
            error.args = (f"{name}: {error.failure_cases}",)
    elif classified and error.column_name in (None, *classified):
        if isinstance(cases, pl.DataFrame):
            error.failure_cases = cases.with_columns(
                pl.lit(CONCEALED).alias(each) for each in cases.columns if each in classified
            )
            cases = error.failure_cases.head().rows(named=True)
        elif error.reason_code is SchemaErrorReason.CHECK_ERROR:
            cases = error.failure_cases = cases.partition("(")[0] + CONCEALED  # Only the exception's type.
        error.args = (f"'{error.schema.name}' failed {name}: {cases}",)
        error.__cause__ = error.__context__ = None
    return error
