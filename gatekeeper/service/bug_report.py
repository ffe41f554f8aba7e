"""How a topic's pause is explained when Gatekeeper's own code has failed."""

import traceback
from pathlib import PurePath

_SHOWN_FRAMES = 4


def bug_report(fault: BaseException) -> str:
    """Without the exception's text, as a library's message may quote a record."""
    frames = reversed(traceback.extract_tb(fault.__traceback__)[-_SHOWN_FRAMES:])
    places = ", from ".join(f"{each.name} at {PurePath(each.filename).name}:{each.lineno}" for each in frames)
    return f"a fault in Gatekeeper, please report it: {type(fault).__name__} in {places}"
