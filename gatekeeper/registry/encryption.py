"""What a schema's `ruleSet` says is ciphertext, under Confluent's client-side encryption."""

import re
from collections.abc import Collection
from contextlib import suppress

from confluent_kafka.schema_registry import Rule, Schema
from confluent_kafka.schema_registry.wildcard_matcher import wildcard_match

from gatekeeper.formats.protocol import IsEncrypted

_NOT_ON_WRITING = ("READ", "UPGRADE", "DOWNGRADE", "UPDOWN")


def encrypts_payload(schema: Schema) -> bool:
    return bool(_rules(schema, "ENCRYPT_PAYLOAD"))


def encrypted_fields(schema: Schema) -> IsEncrypted | None:
    if not (rules := _rules(schema, "ENCRYPT")):
        return None
    wanted = {tag for rule in rules for tag in rule.tags or ()}
    tagged = schema.metadata.tags.tags if schema.metadata and schema.metadata.tags else {}
    patterns = [pattern for pattern, tags in tagged.items() if wanted.intersection(tags)]
    takes_all = not all(rule.tags for rule in rules)

    def is_encrypted(full_name: str, tags: Collection[str]) -> bool:
        return takes_all or not wanted.isdisjoint(tags) or any(_matches(full_name, each) for each in patterns)

    return is_encrypted


def _rules(schema: Schema, kind: str) -> list[Rule]:
    found = schema.rule_set
    rules = [*(found.domain_rules or ()), *(found.encoding_rules or ())] if found else []
    return [each for each in rules if each.type == kind and not each.disabled and each.mode not in _NOT_ON_WRITING]


def _matches(name: str, pattern: str) -> bool:
    with suppress(re.error):
        return wildcard_match(name, pattern)
    return False
