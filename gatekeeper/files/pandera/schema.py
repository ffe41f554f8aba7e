"""A topic as a pandera schema that can be inspected and extended as any other.

A column's `dtype`, `nullable`, `required` and `unique` describe the contract, and the contract's rules enforce them,
because pandera means something else by each: it takes only the exact dtype, counts NaN as null and two nulls as
duplicates, and knows no aliases. So `validate` runs a plain schema that has the rules, and whatever the user added.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context, get_config_context, get_config_global
from pandera.errors import SchemaErrors

from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import Check, Key, Present, Rule
from gatekeeper.files.columns.layout import natural_dtype
from gatekeeper.files.pandera.checks import FrameJudge, RuleCheck, SharedTopic
from gatekeeper.files.pandera.failures import validate_concealing

_REMOVED = "it was removed from the schema"
_PASSED_ON = ("name", "dtype", "strict", "ordered", "unique", "on_missing_columns")


def forbids_nulls(rule: Rule, field: Field) -> bool:
    return rule.blocks and rule.test == Check(field.path, (Present(),))


def forbids_duplicates(rule: Rule, field: Field) -> bool:
    return rule.blocks and isinstance(rule.test, Key) and rule.test.reads == (field.path,)


class ContractColumn(pa.Column):
    """A field of the contract. It keeps its meaning under another name, and in a schema of the user's own."""

    get_backend = pa.Column.get_backend  # pandera registers its backends by exact class.

    def __init__(self, *, shared: SharedTopic, field_name: str, **properties: Any) -> None:
        super().__init__(**properties)
        self.shared, self.field_name = shared, field_name

    @property
    def properties(self) -> dict[str, Any]:
        """What `update_column` builds the new column from."""
        return super().properties | {"shared": self.shared, "field_name": self.field_name}

    @property
    def field(self) -> Field:
        return self.shared.topic.record.by_name[self.field_name]

    def validate(self, check_obj: Any, *args: Any, **options: Any) -> Any:
        schema = ContractSchema({self.name: self})
        schema.shared, schema.is_one_column = self.shared, True
        # Within a schema that was given a lazy frame, pandera would skip every check, that of the type included.
        with config_context(validation_depth=get_config_global().validation_depth or ValidationDepth.SCHEMA_AND_DATA):
            return schema.validate(check_obj, *args, **options)

    def _is_rule(self, check: pa.Check) -> bool:
        """Whether it is one of this field's rules, and not a check that the user added."""
        return isinstance(check, RuleCheck) and check.shared == self.shared and check.rule.path[:1] == self.field.path

    def rule_checks(self) -> list[RuleCheck]:
        return [check for check in self.checks if self._is_rule(check) and not self._lifts(check.rule)]

    def _lifts(self, rule: Rule) -> bool:
        """Setting `nullable=True` or `unique=False` lifts the rule that says otherwise."""
        allows_nulls = self.nullable and forbids_nulls(rule, self.field)
        return allows_nulls or (not self.unique and forbids_duplicates(rule, self.field))

    def plain(self, judge: FrameJudge) -> pa.Column:
        """Leaves to pandera only the properties that no rule enforces."""
        field, rules = self.field, [check.rule for check in self.rule_checks()]
        checks = (each for each in self.checks if not self._is_rule(each) or each.rule in rules)
        return pa.Column(
            None if self.dtype == pa.Column(natural_dtype(field)).dtype else self.dtype,
            [judge.check_for(each) if self._is_rule(each) else each for each in checks],
            nullable=self.nullable or any(forbids_nulls(rule, field) for rule in rules),
            unique=self.unique and not any(forbids_duplicates(rule, field) for rule in rules),
            required=self.required and field.may_be_absent,
            name=self.name,
        )


class ContractSchema(pa.DataFrameSchema):
    """Judges all the rows together, and returns the caller's own frame."""

    get_backend = pa.DataFrameSchema.get_backend
    shared: SharedTopic
    rule_ids: Collection[str] = ()
    is_one_column = False

    @property
    def metadata(self) -> Any:
        """A rule that the user has taken out of the schema joins `not_run`."""
        if self.rule_ids and "not_run" in (self._metadata or ()):
            kept = {rule.id for rule in self._rules(self._contract_columns())}
            listed = {name: why for name, why in self._metadata["not_run"].items() if why != _REMOVED}
            self._metadata["not_run"] = {name: _REMOVED for name in self.rule_ids if name not in kept} | listed
        return self._metadata

    @metadata.setter
    def metadata(self, value: Any) -> None:
        self._metadata = value

    def validate(
        self,
        check_obj: Any,
        head: int | None = None,
        tail: int | None = None,
        sample: int | None = None,
        random_state: int | None = None,
        lazy: bool = False,
        inplace: bool = False,
    ) -> Any:
        if not isinstance(check_obj, pl.DataFrame | pl.LazyFrame):
            raise TypeError("the schema takes a polars DataFrame or LazyFrame; polars.from_pandas converts from pandas")
        if (head, tail, sample) != (None, None, None):
            raise ValueError("a contract judges all the rows together: leave out head, tail and sample")
        self._refuse_changes_to_data()
        if not get_config_context().validation_enabled:
            return check_obj
        # Given a lazy frame, pandera would skip every check.
        frame = self._without_aliases(check_obj.lazy().collect())
        plain, owners = self._plain(frame)
        errors = validate_concealing(plain, frame, self._classified(frame), lazy=lazy)
        for error in errors:
            error.data, error.schema = check_obj, owners.get(getattr(error.check, "name", None), error.schema)
        if errors:
            raise SchemaErrors(self, errors, check_obj) if lazy else errors[0]
        return check_obj

    def _contract_columns(self) -> list[ContractColumn]:
        """One for each field. A second, or one of another contract, validates itself as in any other schema."""
        first: dict[str, ContractColumn] = {}
        for column in self.columns.values():
            if isinstance(column, ContractColumn) and column.shared == self.shared:
                first.setdefault(column.field_name, column)
        return list(first.values())

    def _is_rule(self, check: pa.Check) -> bool:
        return isinstance(check, RuleCheck) and check.shared == self.shared and not check.rule.path

    def _rules(self, columns: list[ContractColumn]) -> list[Rule]:
        checks = [*(check for each in columns for check in each.rule_checks()), *filter(self._is_rule, self.checks)]
        return [check.rule for check in checks]

    def _refuse_changes_to_data(self) -> None:
        columns = self._contract_columns()
        asked = {
            "strict='filter'": self.strict == "filter",
            "add_missing_columns": self.add_missing_columns,
            "default": any(each.default is not None for each in columns),
            "coerce": any(each.coerce for each in (self, *columns)),
            "parsers": any(each.parsers for each in (self, *columns)),
            "drop_invalid_rows": any(each.drop_invalid_rows for each in (self, *self.columns.values())),
        }
        for option in filter(asked.get, asked):
            raise ValueError(
                f"the schema returns the frame unchanged, so it can't apply {option}: change the frame first"
            )

    def _without_aliases(self, frame: pl.DataFrame) -> pl.DataFrame:
        for column in self._contract_columns():
            aliases = [name for name in column.field.aliases if name in frame and name not in self.columns]
            if aliases and column.name not in frame:
                frame = frame.rename({aliases[0]: column.name})
        return frame

    def _classified(self, frame: pl.DataFrame) -> list[str]:
        """The frame's columns that hold classified values, whether or not the schema still has them."""
        named = [(name, field) for field in self.shared.topic.record.children for name in (field.name, *field.aliases)]
        named += [(name, each.field) for name, each in self.columns.items() if isinstance(each, ContractColumn)]
        return [name for name, field in named if name in frame and any(each.hidden for each in field.walk())]

    def _plain(self, frame: pl.DataFrame) -> tuple[pa.DataFrameSchema, dict[Any, pa.Column]]:
        """Also gives, by rule id, the column of each rule that has to run as a check of the frame."""
        own = self._contract_columns()
        judged = [each for each in own if each.name in frame or each.required or each.field.may_be_absent]
        topic = self.shared.topic
        if self.is_one_column:
            topic = replace(topic, rejects_unknown_fields=False)
        judge = FrameJudge(frame, topic, self._rules(judged), {each.field_name: each.name for each in judged})
        columns = self.columns | {each.name: each.plain(judge) for each in own}
        # pandera skips the checks of an absent column, but a field's rules also judge its default.
        absent = [(check, each) for each in judged if each.name not in frame for check in each.rule_checks()]
        checks = [
            *(judge.check_for(check) for check, _ in absent),
            *judge.type_checks(),
            *(judge.check_for(each) if self._is_rule(each) else each for each in self.checks),
        ]
        owners = {check.name: columns[each.name] for check, each in absent}
        return pa.DataFrameSchema(columns, checks, **{name: getattr(self, name) for name in _PASSED_ON}), owners
