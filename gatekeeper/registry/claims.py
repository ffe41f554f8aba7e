"""Claims on topics, and which of them stand. A stored format: see docs/reference/stored-formats.md."""

import json
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from gatekeeper.registry.entries import ContractHistory

CLAIMS_SUBJECT = "gatekeeper.claims"
STANDS_MS = 120_000
"""How long other contracts give way to a claim."""
RENEW_MS = 60_000
"""How long its own job relies on it. The rest is for a write under way, and for clocks that differ."""

_RECORD = {"type": "record", "name": "Claim", "namespace": "gatekeeper", "fields": [{"name": "id", "type": "string"}]}
_ATTRIBUTE = "gatekeeper.claim"


class Claim(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal["1"] = "1"
    kind: Literal["claim", "withdrawal"] = "claim"
    id: str
    """The contract's."""
    topics: list[str]
    after: int
    """That of the entry which it prepares for."""
    time_ms: int
    attempt: str
    """Random, and shared by a claim, its renewals and its withdrawal."""

    def to_schema(self) -> str:
        return json.dumps(_RECORD | {_ATTRIBUTE: self.model_dump_json()})

    @classmethod
    def from_schema(cls, text: str) -> "Claim | None":
        """None for a schema that is not a claim in a format that this release knows."""
        try:
            return cls.model_validate_json(json.loads(text)[_ATTRIBUTE])
        except (ValueError, TypeError, KeyError):
            return None

    def is_pending(self, history: ContractHistory, now_ms: int) -> bool:
        """Whether its entry may yet arrive and count. One dated far ahead must not block its topics until then."""
        return history.accepted_number <= self.after and abs(now_ms - self.time_ms) < STANDS_MS


def rivals(claims: Sequence[Claim], contract_id: str, topics: Collection[str], own: Claim | None) -> list[Claim]:
    """Other contracts' claims on any of the topics that are not withdrawn, oldest first. Only those before `own`."""
    withdrawn = {each.attempt for each in claims if each.kind == "withdrawal"}
    return [
        each
        for each in (claims[: claims.index(own)] if own else claims)
        if each.id != contract_id and each.attempt not in withdrawn and any(name in topics for name in each.topics)
    ]
