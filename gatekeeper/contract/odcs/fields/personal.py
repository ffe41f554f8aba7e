"""How ODCS, dbt and databases mark personal data. A mark hides the values, and so does doubt."""

import re
from functools import lru_cache, reduce

from gatekeeper.contract.yaml.node import Node

PUBLIC = "public"
RESTRICTED = "restricted"

_PERSONAL = frozenset("pii spii spi phi pci hipaa personal personally gdpr".split())
_RESTRICTED = frozenset("sensitive confidential restricted secret private mask masked masking".split())
_LEVELS = frozenset("classification sensitivity confidentiality privacy".split())
_MARKS = _PERSONAL | _RESTRICTED | _LEVELS
# To deny one of the others, as `masked: false` does, says nothing of whether the data is public.
_BROAD = _LEVELS | {"pii", "personal", "personally", "sensitive"}
_POLICIES = ("policy tag", "data policies", "information type", "semantic category")
_DENIED = re.compile(rf"\b(?:no|non|not) (?:{'|'.join(_MARKS)})\b|^(?:\w+ ){{1,2}}(?:false|none|public)$")
_OTHER_SENSES = re.compile(r"\b(?:case|time|latency) sensitiv\w+")
_NO = ("false", "no", "none", "null", "off", "n", "0", PUBLIC)
_PROSE_WORDS = 3
_OWN_SETTINGS = ("avro", "protobuf", "gatekeeper.")


def marked(key: str, value: object = "") -> str:
    """The classification that a key and its value give, or a tag alone: PUBLIC if they deny one, else empty."""
    name = _words(key)
    said = "" if isinstance(value, dict | list) else _words(value)
    is_policy = any(each in name for each in _POLICIES)
    if is_policy or _MARKS & {*name.split()}:
        says_no = said in _NO or (_is_denial(said) and _BROAD & {*said.split()})
        if value is None or value in ([], {}) or says_no or _is_denial(name):
            return PUBLIC * bool(_BROAD & {*name.split()})
        if _LEVELS & {*name.split()} and isinstance(value, str) and said:
            return value.strip()
        return "pii" if _PERSONAL & {*name.split()} else RESTRICTED
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else [("", each) for each in value]
        return reduce(mark, (marked(*member) for member in members), "")
    return marked(said) if said and len(str(value).split()) <= _PROSE_WORDS else ""


def mark(first: str, second: str) -> str:
    """Of two classifications, the first that hides."""
    return first if first not in ("", PUBLIC) else second or first


def _is_denial(words: str) -> bool:
    """As `non-pii` and `pii:false` are, and `pii-not-masked` and `non-public` are not."""
    rest = _DENIED.sub("", words)
    return rest != words and not _MARKS & {*rest.split()} and not re.search(r"\b(non|not) public", words)


def _words(text: object) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", str(text))
    return _OTHER_SENSES.sub("", " ".join(words).lower())


@lru_cache(maxsize=256)
def _is_mark(key: str) -> bool:
    """Every field has the same few keys."""
    return bool(marked(key))


def is_classified(node: Node, mask: Node) -> bool:
    """By the standard's own key, or a mask. Either also covers all that the element holds."""
    return is_masked(mask) or (bool(node["classification"].data()) and not is_public(node))


def is_public(node: Node) -> bool:
    return node["classification"].prose().lower() == PUBLIC


def is_masked(mask: Node) -> bool:
    return bool(mask) and mask.prose().lower() != "false"


def is_marked_personal(node: Node) -> bool:
    """By a tag, a custom property, dbt's `meta` or `config`, or a key such as `pii: true`."""
    if node["encryptedName"].prose() or node["logicalTypeOptions"]["format"].prose().lower() == "password":
        return True
    holders = ("tags", "meta", "config")
    own = (key for key in node.names() if key != "classification" and (key in holders or _is_mark(key)))
    entries = [(key, node[key].data()) for key in own]
    custom = node["customProperties"]
    for entry in custom.items() if custom.is_list else [custom]:
        places = [(entry["property"].prose(), entry["value"])] if entry["property"] else []
        places = places or [(key, entry[key]) for key in entry.names()]
        entries += [(name, value.data()) for name, value in places if not name.startswith(_OWN_SETTINGS)]
    return any(marked(name, value) not in ("", PUBLIC) for name, value in entries if name != "enum")
