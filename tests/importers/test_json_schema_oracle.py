"""Random schemas and documents, judged by the `jsonschema` library and by the draft."""

import json
import random
from collections import Counter

import pytest

from gatekeeper.errors import UsageError
from tests.importers.json_schemas import DRAFTS, from_schema

NAMES = ["a", "b", "c"]
SCALARS = [None, True, False, 0, 1, -3, 4, 10, 2**40, 0.5, -2.25, "", "a", " a", "ab", "NO", "abcd", "1", "é", "${X}"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
HARMLESS = ("An integer is", "A number is", "The topic is", "Each document is an object")


class Dice(random.Random):
    def __init__(self, seed, draft, is_wild):
        """A tame schema keeps to what a contract can say, so that the two must often agree on rejections too."""
        super().__init__(seed)
        self.draft, self.is_wild = draft, is_wild

    def some(self, **keywords):
        return {key: make() for key, make in keywords.items() if self.random() < 0.3}

    def exclusive(self, side):
        bound = self.choice([0, 1, 4, 0.5])
        return {side: bound, f"exclusive{side.title()}": True if self.draft == 4 else bound}

    def record(self, depth):
        names = self.sample(NAMES, self.randint(1, 3))
        required = self.sample(NAMES, 2) if self.is_wild else names
        others = [False, False, self.schema(depth)] if self.is_wild else [False]
        schema = {"type": "object", "properties": {name: self.schema(depth) for name in names}, "required": required}
        return schema | self.some(additionalProperties=lambda: self.choice(others))

    def typed(self, depth):
        match self.randrange(7 if depth else 4):
            case 0:
                patterns = ["^a", "b$", "^[a-z]*$"]
                sizes = self.some(minLength=lambda: self.randrange(3), maxLength=lambda: self.randrange(1, 4))
                return {"type": "string"} | sizes | self.some(pattern=lambda: self.choice(patterns))
            case 1:
                bounds = self.some(minimum=lambda: self.choice([-3, 0.5]), maximum=lambda: self.choice([1, 4.5]))
                bounds |= self.exclusive(self.choice(["minimum", "maximum"])) if self.random() < 0.3 else {}
                step = self.some(multipleOf=lambda: self.choice([2, 0.25]))
                return {"type": self.choice(["integer", "number"])} | bounds | step
            case 2:
                return {"enum": self.sample(self.choice([SCALARS, SCALARS[11:], SCALARS[3:11]]), 3)}
            case 3:
                return self.choice([{"const": self.choice(SCALARS)}, {"type": self.sample(TYPES[:5], 2)}])
            case 4:
                limits = self.some(minItems=lambda: 1, maxItems=lambda: 2, uniqueItems=lambda: True)
                return {"type": "array", "items": self.schema(depth - 1)} | limits
            case 5:
                limits = self.some(minProperties=lambda: 1, maxProperties=lambda: 2)
                limits |= self.some(propertyNames=lambda: {"pattern": "[ab]"})
                return {"type": "object", "additionalProperties": self.schema(depth - 1)} | limits
        return self.record(depth - 1)

    def schema(self, depth):
        schema = self.typed(depth)
        match self.randrange(16 if self.is_wild else 8):
            case 0:
                return {self.choice(["oneOf", "anyOf"]): [{"type": "null"}, schema]}
            case 1:
                return {"allOf": [schema, self.typed(depth) if self.is_wild else {"description": "x"}]}
            case 2:
                return {"$ref": "#/definitions/shared"} | (schema if self.is_wild else {})
            case 8:
                return {self.choice(["oneOf", "anyOf"]): [schema, self.typed(depth)]}
            case 9:
                return {key: value for key, value in schema.items() if key != "type"}
            case 10:
                return schema | {"type": self.sample(TYPES, 2)}
            case 11:
                extras = [{"prefixItems": [{}]}, {"patternProperties": {"c": {}}}, {"not": {"const": 1}}]
                return schema | self.choice([*extras, {"minProperties": 2}, {"items": {"$ref": "#"}}])
        return schema

    def value(self, schema, root, depth=3):
        """Often one that the schema accepts."""
        if not isinstance(schema, dict) or not depth or self.random() < 0.03:
            return self.choice([*SCALARS, [], {}, [1, 1], {"c": None}])
        if "$ref" in schema:
            return self.value(root if schema["$ref"] == "#" else root["definitions"]["shared"], root, depth)
        if branches := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return self.value(self.choice(branches), root, depth)
        if "items" in schema:
            return [self.value(schema["items"], root, depth - 1) for _ in range(self.randrange(4))]
        if schema.keys() & {"properties", "additionalProperties"}:
            members = dict.fromkeys(NAMES, schema.get("additionalProperties")) | schema.get("properties", {})
            often = {*schema.get("properties", ()), *schema.get("required", ())}
            kept = [name for name in NAMES if self.random() < (0.95 if name in often else 0.3)]
            return {name: self.value(members[name], root, depth - 1) for name in kept}
        fitting = [each for each in SCALARS if DRAFTS[self.draft](schema).is_valid(each)]
        return self.choice(fitting if fitting and self.random() < 0.85 else SCALARS)


@pytest.mark.parametrize("draft", DRAFTS)
def test_a_draft_differs_from_its_schema_only_where_it_says_so(draft):
    compared = Counter()
    for seed in range(50):
        dice = Dice(f"{draft}-{seed}", draft, is_wild=seed % 2)
        schema = dice.record(2) | {"$schema": DRAFTS[draft].META_SCHEMA["$schema"]}
        schema["definitions"] = {"shared": dice.typed(0)}
        oracle = DRAFTS[draft](schema)
        documents = [each for _ in range(60) if isinstance(each := dice.value(schema, schema, 4), dict)]
        try:
            drafted = from_schema(schema)
        except UsageError as refusal:
            assert "lists no property" in str(refusal)  # noqa: PT017
            continue
        may_reject_more = any(not each.startswith(HARMLESS) for each in drafted.draft.assumed)
        for document, broken in zip(documents, drafted.judged(*documents), strict=True):
            is_valid = oracle.is_valid(document)
            if not (may_reject_more if is_valid else drafted.draft.left_out):
                compared[is_valid] += 1
                assert is_valid == (not broken), (json.dumps(schema), document, broken, drafted.text)
    assert min(compared[True], compared[False]) > 100, compared
