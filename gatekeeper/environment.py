"""What a contract's `${VARIABLES}` may read."""

import os
from collections.abc import Mapping


def contract_variables(given: Mapping[str, str]) -> Mapping[str, str]:
    """A contract is someone else's text, and what it uses is stored and printed. Our own settings hold secrets."""
    return {name: value for name, value in os.environ.items() if not name.upper().startswith("GATEKEEPER_")} | {**given}
