"""Patterns as polars expressions, kept within the size that its engine will compile.

The engine writes out a counted repeat in full, and one `\\p{L}` takes it 50 kB. So `\\p{L}{1,255}` is too large as
it stands.
"""

import math
import re
import sys
from functools import lru_cache

import polars as pl

from gatekeeper.contract.values.patterns import Requirement, translate

_COUNT = re.compile(r"\{(\d+)(,?)(\d*)\}")
_FEW_REPEATS = 32
_MAX_GROUPS = 16
_BEYOND_ASCII = r"[^\x00-\x7F]"


def matches(text: pl.Expr, pattern: str) -> pl.Expr:
    return pl.all_horizontal(
        _found(text, each) if each.must_match else ~_found(text, each) for each in translate(pattern)
    )


def _found(text: pl.Expr, requirement: Requirement) -> pl.Expr:
    parts = requirement.parts
    counts = {index: found for index, part in enumerate(parts) if (found := _COUNT.fullmatch(part))}
    if math.prod(int(each[3] or each[1]) or 1 for each in counts.values()) <= _FEW_REPEATS:
        return text.str.contains("".join(parts))
    start = int(bool(re.fullmatch(r"\(\?[is]+\)", parts[0])))
    others = [part for index, part in enumerate(parts[:-1]) if index > start and index not in counts]
    if len(counts) == 1 and (parts[start], parts[-1]) == ("^", "$") and all(map(_is_character, others)):
        return _by_length(text, parts, len(others) - 1, *counts.popitem())
    return _on_a_small_alphabet(text, parts)


def _is_character(part: str) -> bool:
    return part[0] not in "()|^$*+?{"


def _by_length(text: pl.Expr, parts: tuple[str, ...], fixed: int, index: int, count: re.Match[str]) -> pl.Expr:
    """Where all else is `fixed` characters long, the count only bounds the length of the text."""
    least, most = int(count[1]), int(count[3] or (sys.maxsize if count[2] else count[1]))
    if not _is_character(parts[index - 1]) or least > most or most > sys.maxsize:
        return text.str.contains("".join(parts))  # It is malformed, and the engine says how.
    repeats = text.str.len_chars().cast(pl.Int64) - fixed
    return text.str.contains("".join((*parts[:index], "*", *parts[index + 1 :]))) & repeats.is_between(least, most)


def _on_a_small_alphabet(text: pl.Expr, parts: tuple[str, ...]) -> pl.Expr:
    """Characters that the pattern can't tell apart are all replaced by one of them, so its sets need no others."""
    sets = tuple(dict.fromkeys(filter(_is_character, parts)))
    flag = "(?i)" * bool(re.fullmatch(r"\(\?[ms]*i[ms]*\)", parts[0]))
    mixes_cases = any(part.startswith("(?") and "i" in part for part in parts[bool(flag) :])
    is_large = any("\\p{" in each.lower() for each in sets)
    if mixes_cases or not is_large or not (groups := _groups(sets, flag)):
        return text.str.contains("".join(parts))
    for members, stand_in in groups:
        text = text.str.replace_all(flag + members, stand_in)
    alphabet = "".join(f"\\x{{{ord(stand_in):X}}}" for _, stand_in in groups)
    return text.str.contains("".join(rf"[{each}&&[\x00-\x7F{alphabet}]]" if each in sets else each for each in parts))


@lru_cache(maxsize=256)
def _groups(sets: tuple[str, ...], flag: str) -> list[tuple[str, str]]:
    """The characters beyond ASCII, grouped by which sets hold them: each group as a set, and its first member."""
    everything = pl.Series(["".join(map(chr, (*range(0x80, 0xD800), *range(0xE000, sys.maxunicode + 1))))])
    groups = [(_BEYOND_ASCII, "\x80")]
    for each in (each for each in sets if len(each) > 1 or not each.isascii()):
        halves = (f"[{members}{operator}[{each}]]" for members, _ in groups for operator in ("&&", "--"))
        groups = [(half, first) for half in halves if (first := everything.str.extract(flag + half, 0).item())]
        if len(groups) > _MAX_GROUPS:
            return []
    return groups
