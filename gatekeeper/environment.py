"""What a contract's `${VARIABLES}` may read of the environment: only those that the caller names."""

import os
import re
from collections.abc import Iterable, Mapping

from gatekeeper.contract.yaml.variables import NAMED_BY, WITHHELD, is_own_setting


def contract_variables(given: Mapping[str, str], names: Iterable[str] = ()) -> dict[str, str]:
    """A contract is someone else's text, and what it uses is stored and printed. Our own settings hold secrets."""
    named = {*names, *re.split(r"[\s,]+", os.environ.get(NAMED_BY, ""))}
    found = {
        name: value if name in named and not is_own_setting(name) else WITHHELD for name, value in os.environ.items()
    }
    return found | {**given}
