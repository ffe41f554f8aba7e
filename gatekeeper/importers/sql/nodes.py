"""Nodes that sqlglot's tree lacks, and what the parser notes on every clause."""

from typing import Any, ClassVar

from sqlglot import exp


class Unread(exp.Expression):
    """Text that the parser has no node for. It can only be listed."""

    arg_types: ClassVar = {"this": False}


class UnsupportedChange(exp.Expression):
    """An action that drops, renames or retypes something."""

    arg_types: ClassVar = {"this": False}


class Amendment(exp.Expression):
    """More clauses for the column `this`, or for the table if there is none."""

    arg_types: ClassVar = {"this": False, "expressions": True}


class Redefinition(exp.Expression):
    """MySQL's MODIFY, whose definition replaces the column's."""


class ConstraintSwitch(exp.Expression):
    """Turns the constraint `this` on or off."""

    arg_types: ClassVar = {"this": True, "on": False}


class Attachment(exp.Expression):
    """Makes the table `this` a partition, or a table of its own again."""

    arg_types: ClassVar = {"this": True, "on": False}


class Tags(exp.Expression):
    """Labels, each a `Property`."""

    arg_types: ClassVar = {"expressions": True}


def shown(node: Any) -> str:
    """A clause as the script has it."""
    return str(node.meta.get("text") or node.sql())


def unread(node: Any) -> Unread:
    """In place of a node that is only to be listed."""
    listed = Unread()
    listed.meta.update(node.meta)
    return listed


def parts(name: Any) -> list[str]:
    return [each.name for each in name.parts]
