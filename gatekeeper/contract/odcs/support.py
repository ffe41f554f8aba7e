"""`support`: where to ask about a contract, as one line that alerts carry. It only informs, so it has no findings."""

import re
import textwrap

from gatekeeper.contract.yaml.node import Node

MAX_SUPPORT_CHARACTERS = 400
_MAX_CHANNELS = 20
_LOGIN = re.compile(
    r"""
    (?<=//) [^/:\s\[]* : (?!\d+(?:[/?\#\s]|$)) .* @  # No port follows the colon, so a password does, and may hold a /.
    | (?<=//) [^/\s]* @
    | ^ (?!mailto:|sips?:|xmpp:) [^/:\s]+ : [^/\s]* @  # Written without its scheme.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def read_support(node: Node) -> str:
    """Such as `#checkout (slack) https://chat.example/checkout; checkout@shop.example (email)`."""
    entries = node.items() if node.is_list else [node]
    line = "; ".join(filter(None, map(_channel, entries[:_MAX_CHANNELS])))
    # Only whole words are kept, since part of a URL leads somewhere else.
    return textwrap.shorten(line, MAX_SUPPORT_CHARACTERS, placeholder=" …", break_on_hyphens=False)


def _channel(entry: Node) -> str:
    channel, tool, url = _text(entry["channel"]) or _text(entry), _text(entry["tool"]), _text(entry["url"])
    return " ".join(filter(None, (channel, tool and f"({tool})", "" if url == channel else url)))


def _text(node: Node) -> str:
    text = node.prose()
    if len(text) > MAX_SUPPORT_CHARACTERS:  # To cut it could part a password from the @ that gives it away.
        return ""
    return _LOGIN.sub("", "".join(each if each.isprintable() else " " for each in text)).strip()
