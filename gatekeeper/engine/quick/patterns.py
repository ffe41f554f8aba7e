"""Patterns for one text at a time. pydantic has the same regex engine as polars, so no text can stall it."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

import polars as pl
from pydantic_core import SchemaError, SchemaValidator, core_schema

from gatekeeper.contract.values.patterns import Requirement, translate
from gatekeeper.contract.values.string_formats import FURTHER_TESTS, STRING_FORMATS
from gatekeeper.formats.rows import doubt

Finds = Callable[[str], bool]
"""Exact, so that it may be negated, unless it raises DoubtError."""

_NEEDS_UNICODE_TABLES = re.compile(r"\\[pP]|\(\?[ms-]*i")
_UNICODE_VERSIONS = [f"{major}.{minor}" for major in range(15, 30) for minor in (0, 1)]


def matcher(pattern: str) -> Finds:
    tests = [(_finder(each), each.must_match) for each in translate(pattern)]
    return tests[0][0] if len(tests) == 1 else lambda text: all(finds(text) == wanted for finds, wanted in tests)


def format_matcher(name: str) -> Finds:
    fits = _compiled(STRING_FORMATS[name]) or doubt
    if not (further := FURTHER_TESTS.get(name)):
        return fits
    applies = _compiled(further.applies_to) or doubt
    return lambda text: fits(text) and (not applies(text) or further.passes(text))


def _finder(requirement: Requirement) -> Finds:
    regex = "".join(requirement.parts)
    if (finds := _compiled(regex)) and (not _NEEDS_UNICODE_TABLES.search(regex) or _has_same_unicode()):
        return finds
    # Within ASCII, every Unicode version agrees, and a repeated set such as \p{L}{1,255} is small enough to compile.
    narrowed = (rf"[{each}&&\x00-\x7F]" if each.startswith(("[", r"\p", r"\P")) else each for each in requirement.parts)
    in_ascii = _compiled("".join(narrowed)) or doubt
    return lambda text: in_ascii(text) if text.isascii() else doubt()


@lru_cache(maxsize=1024)
def _compiled(regex: str) -> Finds | None:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        return None


@cache
def _has_same_unicode() -> bool:
    """Each library has its own copy of the engine, which knows the age of characters up to its own version."""
    ages = [rf"\p{{Age={each}}}" for each in _UNICODE_VERSIONS]
    return all(bool(_compiled(each)) == _compiles_in_polars(each) for each in ages)


def _compiles_in_polars(regex: str) -> bool:
    with suppress(pl.exceptions.ComputeError):
        pl.Series([""]).str.contains(regex)
        return True
    return False
