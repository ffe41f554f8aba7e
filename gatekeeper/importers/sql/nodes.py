"""Nodes that sqlglot's tree lacks, and what the parser notes on every clause."""

from typing import Any

from sqlglot import exp


class Unread(exp.Expression):
    """Text that the parser has no node for. It can only be listed, with the hint `this` if there is one."""


class UnsupportedChange(exp.Expression):
    """An action that drops, renames or retypes something."""


class Amendment(exp.Expression):
    """More clauses, in `expressions`, for the column `this`."""


class Redefinition(exp.Expression):
    """MySQL's MODIFY, whose definition replaces the column's."""


class ConstraintSwitch(exp.Expression):
    """Turns the constraint `this` on or off, as `on` says."""


class Attachment(exp.Expression):
    """Makes the table `this` a partition if `on`, or else a table of its own again."""


class Tags(exp.Expression):
    """Labels: each of `expressions` is a `Property`."""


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
