"""The C parser's events, for the everyday YAML on which it agrees with the Python parser.

It is several times as quick, but it reads YAML 1.1, and it is the Python parser that says what a text means.
"""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

# These are also found inside quotes and comments, where they do no harm. That only costs time.
_DISPUTED = re.compile(
    r"""
    [\t\x85\u2028\u2029\ufeff] | \r(?!\n)  # White space and line ends of which they think differently
    | ^% | ^\.\.\.                         # A directive, and the end of a document
    | (?<![^\s\[{,:])\?                    # An explicit key
    | [|>][-+\d]*+\ *+\#                   # A comment after a block scalar's header
    | [|>][-+]?\ *+\r?\n\ *+\r?\n          # A block scalar that starts with an empty line
    """,
    re.VERBOSE | re.MULTILINE,
)


def undisputed_events(text: str) -> Iterator[Any]:
    """Raises YAMLError as soon as the Python parser might give other events, or other positions."""
    if _DISPUTED.search(text):
        raise YAMLError
    before = None
    for event in YAML(typ="safe").parse(text):
        if isinstance(event, events.NodeEvent) and _is_disputed(event, before):
            raise YAMLError
        yield (before := event)


def _is_disputed(event: Any, before: Any) -> bool:
    if event.anchor or event.tag:  # They end these names at different characters.
        return True
    if isinstance(event, events.ScalarEvent):
        # They put a missing value in different places, and indent a document of one block scalar differently.
        return not (event.value or event.style) or isinstance(before, events.DocumentStartEvent)
    # A pair without braces in a list, as in ["a":1]. Nothing opens it, so it starts and ends in one column.
    return bool(event.flow_style) and event.start_mark.column == event.end_mark.column
