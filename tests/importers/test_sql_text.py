"""Checks on text: a draft takes what the database takes, by that database's patterns and collations."""

import pytest

from tests.importers.drafting import drafted

# Dialect, type, check, values that the database takes, and values that it refuses.
CHECKS = [
    ("postgres", "text", "a ~ '^[[:alpha:]]{2}[[:digit:]]+$'::text", ["FR12", "de7", "éé1"], ["F12", ":]1"]),
    ("postgres", "text", r"a ~ '\A\w+\Z'", ["größe"], ["a b", "a\n"]),
    ("postgres", "text", r"a ~ E'^\\S+$'", ["a\xa0b"], ["a b"]),
    ("postgres", "text", "a ~ '^a.b$'", ["a\nb"], ["ab"]),
    ("postgres", "text", "a ~ '^[]a[]$'", ["]", "["], ["b"]),
    ("postgres", "text", r"a !~ '\ycat\y'", ["cats", "écat"], ["a cat"]),
    ("postgres", "text", "a ~* '^ab$'", ["aB"], ["abc"]),
    ("postgres", "text", "a !~* 'x'", ["a"], ["X"]),
    ("postgres", "text", "regexp_like(a, '^ab$', 'i')", ["aB"], ["abc"]),
    ("postgres", "text", "a SIMILAR TO 'a.(b|c)%'", ["a.b", "a.cd"], ["axb", "xa.b"]),
    ("postgres", "text", "a ~ similar_to_escape('[[:digit:]%]+#_'::text, '#'::text)", ["1%_"], ["1a"]),
    ("postgres", "text", r"a ~~ 'a\_%'::text", ["a_b"], ["axb"]),
    ("postgres", "text", "a !~~ like_escape('a#%'::text, '#'::text)", ["ab"], ["a%"]),
    ("postgres", "text", "a NOT LIKE 'a#%' ESCAPE '#'", ["ab"], ["a%"]),
    ("postgres", "text", "a LIKE '[a-z]%'", ["[a-z]1"], ["b1"]),
    ("postgres", "text", "a = upper(a)", ["AB", "STRAßE"], ["ab"]),
    ("postgres", "char(3)", "a IN ('a', 'bc')", ["a  ", "bc"], ["A  "]),
    ("postgres", "citext", "a OPERATOR(public.=) ANY (ARRAY['new'::public.citext])", ["NEW"], ["old"]),
    ("postgres", "citext", "a ~ '^x'", ["X"], ["y"]),
    ("postgres", 'text COLLATE "C"', "a >= 'a'", ["b"], ["B"]),
    ("postgres", "text[]", "array_length(a, 1) > 1", [[], ["a", "b"]], [["a"]]),
    ("mysql", "text", "a IN (_utf8mb4'new', _utf8mb4'paid')", ["NEW", "paid ", "päid"], ["old"]),
    ("mysql", "text COLLATE utf8mb4_0900_bin", "a IN ('new')", ["new"], ["NEW", "new "]),
    ("mysql", "text", "a = 'ab' OR char_length(a) > 3", ["AB", "ab ", "abcd"], ["abc"]),
    ("mysql", "text", "a = lower(a)", ["AB"], []),
    ("mysql", "text", "a <> ''", ["a"], [""]),
    ("mysql", "text", "length(a) > 1", ["é", "ab"], ["a"]),
    ("mysql", "text", "a LIKE 'e%'", ["Eb", "éb"], ["b"]),
    ("mysql", "text", r"a REGEXP '^[a-z]\\d$'", ["A1", "a1\n"], ["a"]),
    ("mysql", "text", "regexp_like(a, '^[a-z]$', 'c')", ["a"], ["A"]),
    ("mysql", "text COLLATE utf8mb4_bin", "a NOT RLIKE '[[:upper:]]'", ["a"], ["É"]),
    ("tsql", "varchar(9)", "[a]='x' OR [a]='y'", ["X", "y  "], ["z"]),
    ("tsql", "varchar(9)", "a LIKE '[a-c][^0-9]_'", ["Bxy", "bxy "], ["dxy", "a1y"]),
    ("tsql", "varchar(9)", "NOT a LIKE '%[^0-9]%'", ["12"], ["1a"]),
    ("tsql", "varchar(9) COLLATE Latin1_General_BIN2", "a LIKE '[a-c][%]'", ["b%"], ["B%", "bx"]),
    ("tsql", "varchar(9)", "len(a) = 2", ["ab", "ab "], ["abc"]),
    ("oracle", "varchar2(9)", r"REGEXP_LIKE(a, '^[[:alpha:]]\d$', 'i')", ["é1"], ["11"]),
    ("oracle", "varchar2(9)", r"REGEXP_LIKE(a, '^[\d]$')", ["d", "\\"], ["1"]),
    ("oracle", "varchar2(9)", r"a LIKE 'a\_'", ["a\\b"], ["a_"]),
    ("oracle", "varchar2(9)", "a = 'x' OR a = ''", ["y"], []),
    ("snowflake", "text", "NOT a RLIKE 'a|b'", ["ab"], ["a"]),
    ("bigquery", "string", r"REGEXP_CONTAINS(a, r'\d')", ["a1b"], ["\u0661"]),
    ("databricks", "string", r"a RLIKE '^\\d+$'", ["12", "12\n"], ["a"]),
    ("sqlite", "text", "a GLOB '[a-c]?*'", ["ab", "abc"], ["Ab", "a"]),
    ("sqlite", "text", "a LIKE 'aé'", ["Aé"], ["aÉ"]),
    ("sqlite", "text COLLATE NOCASE", "a IN ('x')", ["X"], ["y"]),
]


@pytest.mark.parametrize(("dialect", "type_", "check", "taken", "refused"), CHECKS)
def test_a_draft_agrees_with_the_database(dialect, type_, check, taken, refused):
    result = drafted(f"CREATE TABLE t (a {type_} CHECK ({check}))", dialect=dialect)
    verdicts = result.broken(*({"a": value} for value in (None, *taken, *refused)))
    assert list(map(bool, verdicts)) == [False] * (1 + len(taken)) + [True] * len(refused)
    assert result.left_out == ""


@pytest.mark.parametrize(
    ("dialect", "type_", "check", "cause"),
    [
        ("postgres", "text", r"a ~ '\mcat\M'", r"\m in its pattern"),
        ("postgres", "text", r"a ~ 'a\b'", r"\b in its pattern"),
        ("postgres", "text", "a ~ '[[=e=]]'", "[= in a set"),
        ("postgres", "text", "regexp_like(a, 'x y', 'x')", "the flag 'x' is not supported"),
        ("postgres", "text", "a BETWEEN 'a' AND 'z'", "sorts these values differently"),
        ("postgres", "text COLLATE public.any_case", "a = 'x'", "compares these values differently"),
        ("postgres", "interval", "a = '1 day'", "compares these values differently"),
        ("tsql", "varchar(9) COLLATE Latin1_General_CS_AS", "a LIKE '[a-z]'", "the order of the column's collation"),
        ("databricks", "string", "a RLIKE '[a-z&&[^b]]'", "&& in a set"),
        ("databricks", "string", "a RLIKE 'a++'", "possessive"),
        ("sqlite", "text", "a REGEXP 'x'", "of sqlite can't be translated"),
    ],
)
def test_a_check_that_has_no_equal_is_left_out_with_the_cause(dialect, type_, check, cause):
    result = drafted(f"CREATE TABLE t (a {type_} CHECK ({check}))", dialect=dialect)
    assert cause in result.left_out
    assert result.broken({"a": "B"}) == [[]]


@pytest.mark.parametrize(
    ("dialect", "column", "blocks"),
    [
        ("mysql", "text CHECK (a IN ('é'))", False),
        ("postgres", "date CHECK (a >= CURRENT_DATE)", False),
        ("postgres", "timestamp CHECK (a <= now())", False),
        ("postgres", "timestamptz CHECK (a <= now())", True),
    ],
)
def test_a_check_that_depends_on_the_server_only_warns(dialect, column, blocks):
    assert [rule.blocks for rule in drafted(f"CREATE TABLE t (a {column})", dialect=dialect).topic.rules] == [blocks]


def test_a_column_has_its_tables_collation_unless_it_names_a_character_set():
    result = drafted("""CREATE TABLE t (a text CHECK (a = 'x'), b text CHARACTER SET latin1 CHECK (b = 'x'),
        c char(2), FOREIGN KEY (b) REFERENCES u (b), FOREIGN KEY (c) REFERENCES u (c)
        ) ENGINE=InnoDB COLLATE=utf8mb4_bin""")
    assert result.broken({"a": "X"}, {"b": "X"}) == [["a.pattern"], []]
    assert [each["name"] for each in result.data["schema"][0]["properties"] if "relationships" in each] == ["c"]
    assert "t.b: the foreign key to u, because it ignores letter case" in result.left_out
