"""What a field looks like, by its name or its values. A wrong guess should cost a rule, never show a person."""

import re

from gatekeeper.contract.model.fields import REPEATED_STEPS, Path

_IDENTIFIERS = frozenset("id ids uuid guid key ref reference number no nr num".split())
_LABELS = _IDENTIFIERS | frozenset("code zip postcode port status type version year hash".split())
_COUNTERS = frozenset("counter seq sequence offset index position serial lsn revision".split())
_TIMES = frozenset("at ts time timestamp date datetime epoch".split())
_CATEGORIES = frozenset(
    "status state type kind category level tier stage channel method mode priority severity plan".split()
)
_EVENT_TYPES = frozenset(
    "type kind event eventtype eventname eventkind messagetype msgtype recordtype detailtype typename".split()
)
_HEADERS = frozenset("meta metadata header headers event".split())
_PERSONAL = frozenset(
    "name names firstname lastname fullname surname nickname username login handle email emails mail phone telephone "
    "tel mobile msisdn fax address street city zip postcode postal ip ssn passport iban pan cvv pin password secret "
    "token birth birthday birthdate dob age gender sex race ethnicity religion diagnosis salary income wage "
    "lat latitude lon lng longitude".split()
)
_PEOPLE = frozenset(
    "user customer client person member owner author assignee employee manager agent driver courier patient doctor "
    "sender recipient buyer seller contact operator reviewer approver actor who by first last".split()
)
_CODE = re.compile(r"\w[\w/+-]{0,31}(?:[.:][\w-]{1,31}){0,3}|[a-z]{1,12} [a-z]{1,12}|[A-Z]{1,12} [A-Z]{1,12}", re.ASCII)
_PRIVATE = re.compile(r".@|(?:\d\D{0,2}){5}|\d+\.\d+\.\d+\.\d+|(?i:[0-9a-f]{12})")
_CAPITALISED = re.compile(r"[A-Z][a-z]+(?:[ ._-][A-Z][a-z]+)*|[A-Za-z]+ [A-Za-z]+")


def words(path: Path) -> list[str]:
    """Of the nearest name: `lines[].unitPrice` gives `unit` and `price`."""
    name = next((step for step in reversed(path) if step not in REPEATED_STEPS), "")
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def names_identifier(path: Path) -> bool:
    return words(path)[-1] in _IDENTIFIERS


def names_no_quantity(path: Path) -> bool:
    return words(path)[-1] in _LABELS | _COUNTERS | _TIMES


def names_event_type(name: str) -> bool:
    return "".join(words((name,))) in _EVENT_TYPES


def names_header(name: str) -> bool:
    """Of an object that describes its message."""
    return "".join(words((name,))) in _HEADERS


def names_personal(path: Path) -> bool:
    found = words(path)
    if found[-1] in _CATEGORIES:  # As in address_type.
        return False
    within = {word for length in range(1, len(path)) for word in words(path[:length])}
    return bool(_PERSONAL & {*found, *within}) or found[-1].removesuffix("s") in _PEOPLE


def is_code(value: str, path: Path) -> bool:
    """Whether it is a short, impersonal word. `Paid` or `in transit` could be a name, unless the field says not."""
    if not _CODE.fullmatch(value) or _PRIVATE.search(value):
        return False
    return words(path)[-1] in _CATEGORIES or not _CAPITALISED.fullmatch(value)


def is_data(key: str) -> bool:
    """Whether an object's key is a value, such as an address or an id, and no field's name."""
    return bool(_PRIVATE.search(key)) or key.isdigit()
