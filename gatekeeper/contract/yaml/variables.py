"""How a caller names the environment variables that a contract may read."""

from gatekeeper.contract.model.findings import Code, Finding, Position, error

NAMED_BY = "GATEKEEPER_VARIABLES"
"""Not in the settings file, which often lies beside the contracts and is edited by the same hands."""
WITHHELD = "\0withheld"
"""The value of a variable that is set but not named. No real value can hold a NUL."""
UNKNOWN_VALUES = (Code.UNSET_VARIABLE, Code.UNNAMED_VARIABLE)


def is_own_setting(name: str) -> bool:
    return name.upper().startswith("GATEKEEPER_")


def withheld_error(position: Position, name: str) -> Finding:
    message = f"${{{name}}} is set in the environment, but a contract may only read the variables that you name"
    fix = f"if it is no secret, pass --var {name} or add it to {NAMED_BY}"
    if is_own_setting(name):
        message, fix = f"${{{name}}} is named like Gatekeeper's own settings, which no contract may read", "rename it"
    return error(position, Code.UNNAMED_VARIABLE, message, fix)
