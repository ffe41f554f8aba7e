"""The quick test's patterns, where the two copies of the regex engine might differ."""

import polars as pl
import pytest

from gatekeeper.contract.values.string_formats import STRING_FORMATS
from gatekeeper.engine.quick import patterns
from gatekeeper.engine.rules.conditions import _has_format
from gatekeeper.formats.rows import DoubtError
from tests.engine.quick.generate import TEXTS

SAMPLES = ["a@b.co", "é@b.co", "http://a/b", "::1", "1.2.3.4", "2030-01-01", "P1D", "/a", "0#", "é.com", "{a}"]
SAMPLES += ["2030-01-01T23:59:60Z", "2030-01-01T12:00:60Z"]


@pytest.mark.parametrize("name", STRING_FORMATS)
def test_every_format_gives_the_engines_answer(name):
    texts = [each for each in (*TEXTS, *SAMPLES) if type(each) is str and each.encode(errors="ignore").decode() == each]

    found = list(map(patterns.format_matcher(name), texts))

    assert found == pl.DataFrame({"v": texts}).select(_has_format(pl.col("v"), name)).to_series().to_list()
    assert any(found)


@pytest.mark.parametrize("pattern", [r"^\p{Lu}", "(?i)^a"])
def test_only_ascii_is_judged_where_the_libraries_know_different_unicode_versions(monkeypatch, pattern):
    monkeypatch.setattr(patterns, "_has_same_unicode", lambda: False)
    matches = patterns.matcher(pattern)

    assert [matches("A"), matches("1"), patterns.matcher("^[^a]$")("é")] == [True, False, True]
    with pytest.raises(DoubtError):
        matches("É")
