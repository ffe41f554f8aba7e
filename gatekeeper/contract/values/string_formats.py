"""The string formats, as JSON Schema defines them by their RFCs' grammars, and the integer formats' ranges."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

_HEX = "[0-9A-Fa-f]"
_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_LEAP_YEAR = "(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)"
_DATE = (
    "(?:[0-9]{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    f"|(?:0[13578]|1[02])-31)|{_LEAP_YEAR}-02-29)"
)
_HOUR_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_HOUR_MINUTE}:(?:[0-5][0-9]|60)(?:\.[0-9]+)?(?:[Zz]|[+-]{_HOUR_MINUTE})"
_PERCENT = f"%{_HEX}{{2}}"
_PLAIN = r"A-Za-z0-9._\~\-!$\&'()*+,;="
"""RFC 3986's unreserved characters and sub-delimiters."""
# RFC 3987: what an IRI may hold beyond ASCII, and what only its query may.
_UCS = r"\xA0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\U000E1000-\U000EFFFD" + "".join(
    rf"\U{plane:04X}0000-\U{plane:04X}FFFD" for plane in range(1, 14)
)
_PRIVATE = r"\uE000-\uF8FF\U000F0000-\U000FFFFD\U00100000-\U0010FFFD"
_NOT_ASCII = r"\x80-\U0010FFFF"
_POINTER = "(?:/(?:[^/~]|~[01])*)*"
_MAX_HOSTNAME = 253


def _ipv6() -> str:
    """RFC 3986's grammar: `::` may stand anywhere, and the last 32 bits may be an IPv4 address."""
    group = f"{_HEX}{{1,4}}"
    last_two = f"(?:{group}:{group}|{_IPV4})"
    tails = [*(f"(?:{group}:){{{count}}}{last_two}" for count in range(5, -1, -1)), group, ""]
    heads = ["", *(f"(?:(?:{group}:){{0,{count}}}{group})?" for count in range(7))]
    shortened = (f"{head}::{tail}" for head, tail in zip(heads, tails, strict=True))
    return "|".join((f"(?:{group}:){{6}}{last_two}", *shortened))


def _uri(*, international: bool = False, relative: bool = False, needs_host: bool = False, scheme: str = "") -> str:
    def one(more: str) -> str:
        return f"(?:[{_PLAIN}{_UCS * international}{more}]|{_PERCENT})"

    host = rf"(?:\[(?:{_ipv6()}|[Vv]{_HEX}+\.[{_PLAIN}:]+)\]|{one('')}{'+' if needs_host else '*'})"
    segments = f"(?:/{one(':@')}*)*"
    authority = f"//(?:{one(':')}*@)?{host}(?::[0-9]*)?{segments}"
    path = "" if needs_host else f"|/?(?:{one(':@')}+{segments})?"
    start = f"{scheme or '[A-Za-z][A-Za-z0-9+.-]*'}:(?:{authority}{path})"
    if relative:  # A colon in the first segment would end a scheme.
        start += f"|{authority}|/(?:{one(':@')}+{segments})?|(?:{one('@')}+{segments})?"
    return rf"(?:{start})(?:\?{one(':@/?' + _PRIVATE * international)}*)?(?:#{one(':@/?')}*)?"


def _mailbox(more: str = "") -> str:
    """RFC 5321, which RFC 6531 opens to `more` characters."""
    atom = rf"[A-Za-z0-9!#$%\&'*+/=?^_`{{|}}\~\-{more}]+"
    quoted = rf'"(?:[ !#-\[\]-\~{more}]|\\[ -\~])*"'
    label = f"[A-Za-z0-9{more}]+(?:-+[A-Za-z0-9{more}]+)*"
    number = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2})"
    literal = rf"\[(?:{number}(?:\.{number}){{3}}|[Ii][Pp][Vv]6:(?:{_ipv6()}))\]"
    return rf"(?:{atom}(?:\.{atom})*|{quoted})@(?:{label}(?:\.{label})*|{literal})"


def _duration() -> str:
    """RFC 3339, appendix A: units run from large to small, with none skipped between them."""
    clock = "T(?:[0-9]+H(?:[0-9]+M(?:[0-9]+S)?)?|[0-9]+M(?:[0-9]+S)?|[0-9]+S)"
    return f"P(?:(?:[0-9]+Y(?:[0-9]+M(?:[0-9]+D)?)?|[0-9]+M(?:[0-9]+D)?|[0-9]+D)(?:{clock})?|{clock}|[0-9]+W)"


def _template() -> str:
    """RFC 6570."""
    character = f"(?:[A-Za-z0-9_]|{_PERCENT})"
    variable = rf"{character}(?:\.?{character})*(?:\*|:[1-9][0-9]{{0,3}})?"
    literal = rf"[{_PLAIN}#/:?@\[\]{_UCS}{_PRIVATE}]|{_PERCENT}"
    return rf"(?:{literal}|\{{[+#./;?\&=,!@|]?{variable}(?:,{variable})*\}})*"


STRING_FORMATS = {
    name: f"^(?:{regex})$"
    for name, regex in {
        "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
        "email": _mailbox(),
        "idn-email": _mailbox(_NOT_ASCII),
        "uri": _uri(),
        "url": f"{_uri(needs_host=True)}|{_uri(scheme='[Ff][Ii][Ll][Ee]')}",
        "uri-reference": _uri(relative=True),
        "iri": _uri(international=True),
        "iri-reference": _uri(international=True, relative=True),
        "uri-template": _template(),
        "hostname": rf"{_LABEL}(?:\.{_LABEL})*",
        "idn-hostname": rf"{_LABEL}(?:\.{_LABEL})*|.*[{_NOT_ASCII}].*",
        "ipv4": _IPV4,
        "ipv6": _ipv6(),
        "date": _DATE,
        "time": _TIME,
        "date-time": f"{_DATE}[Tt]{_TIME}",
        "duration": _duration(),
        "json-pointer": _POINTER,
        "relative-json-pointer": f"(?:0|[1-9][0-9]*)(?:#|{_POINTER})",
        "byte": "(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?",
    }.items()
}


class FurtherTest(NamedTuple):
    """What a grammar can't say. It runs in Python, so only on the few values that `applies_to` finds."""

    applies_to: str
    passes: Callable[[str], bool]


def _is_leap_second(text: str) -> bool:
    """One comes only at 23:59 UTC."""
    found = re.search(r"(\d\d):(\d\d):60[.0-9]*(?:[Zz]|([+-])(\d\d):(\d\d))$", text)
    assert found
    hour, minute, sign, *offset = found.groups("0")
    ahead = (int(offset[0]) * 60 + int(offset[1])) * (-1 if sign == "-" else 1)
    return (int(hour) * 60 + int(minute) - ahead + 1) % (24 * 60) == 0


def _is_domain_name(text: str) -> bool:
    """RFC 1123's length, and RFC 5890's rules for each label that is Unicode or stands for it."""
    import idna

    if len(text) > _MAX_HOSTNAME:
        return False
    labels = re.split("[.\u3002\uff0e\uff61]", text)
    try:
        encoded = [
            each if re.fullmatch(_LABEL, each) and each[:4].lower() != "xn--" else idna.alabel(each).decode()
            for each in labels
        ]
        # RFC 5893: one label from right to left puts the whole name under its rule.
        decoded = [idna.ulabel(each) if each[:4].lower() == "xn--" else each for each in encoded]
        if any(unicodedata.bidirectional(each) in ("R", "AL", "AN") for each in "".join(decoded)):
            for each in decoded:
                idna.check_bidi(each, check_ltr=True)
    except (UnicodeError, ValueError):
        return False
    return len(".".join(encoded)) <= _MAX_HOSTNAME


FURTHER_TESTS = {
    **dict.fromkeys(("time", "date-time"), FurtherTest(":60", _is_leap_second)),
    **dict.fromkeys(
        ("hostname", "idn-hostname"),
        FurtherTest(f"[Xx][Nn]--|[{_NOT_ASCII}]|^[ -~]{{{_MAX_HOSTNAME + 1}}}", _is_domain_name),
    ),
}

INTEGER_FORMATS = {
    **{f"i{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64, 128)},
    **{f"u{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64, 128)},
}
