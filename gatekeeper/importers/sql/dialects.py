"""Which SQL a source is written in, and parsing that forgives a mix of them."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress

import sqlglot
from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.errors import SqlglotError

from gatekeeper.contract.node import suggestion
from gatekeeper.errors import UsageError

# It warns of what it can't parse, which the draft already lists.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

STANDARD = ""

_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql", "mssql": "tsql", "flink": "spark"}
_FALLBACKS = (STANDARD, "postgres", "databricks", "mysql", "snowflake")
_COMMENTS_AND_STRINGS = re.compile(r"--[^\n]*|/\*.*?\*/|'[^'\n]*'", re.DOTALL)
# Each is rare in the other dialects. The first dialect with the most of them wins.
_SIGNS = {
    "postgres": r"""::\w \w\s+(big|small)?serial\b \sjsonb\b \sbytea\b \stimestamptz\b \w\[\] alter\s+table\s+only
        owner\s+to character\s+varying as\s+enum \sinherits\s*\( create\s+domain \sint[248]\b""",
    "databricks": r"""using\s+(delta|parquet|iceberg) \stblproperties partitioned\s+by struct\s*<\s*[\w`]+\s*:
        stored\s+as \swatermark\s+for \srow\s*< \swith\s*\(\s*'' \smap\s*<""",
    "bigquery": r"\bint64\b \bfloat64\b \sbignumeric\b options\s*\(\s*description `[\w-]+\.\w+(\.\w+)?`",
    "snowflake": r"""\stimestamp_[nl]?tz \w\s+variant\b \w\s+number\b \stransient\s+table \sautoincrement\s+start
        masking\s+policy \(16777216\)""",
    "mysql": r"\sauto_increment\b engine\s*= \sunsigned\b \senum\s*\( \scharset\b `\w+` \s(tiny|medium|long)text\b",
    "tsql": r"""\n\s*go\s*\n [\s(,.]\[[a-z_][^\]\n]*\] \snvarchar\b \sdatetime(2|offset)\b \suniqueidentifier\b
        clustered\s*\( \sdbo\. \(max\) getdate\( \sidentity\s*\(\s*\d""",
    "oracle": r"\sn?varchar2\b \sn?clob\b \ssysdate\b \w\s+number\b \sbinary_(float|double)",
    "sqlite": r"\spragma\s \ssqlite_ key\s+autoincrement\b without\s+rowid after\s+(insert|update)\s+on\s+\w+\s+begin",
}


def named_dialect(name: str) -> str:
    word = name.strip().lower()
    if (dialect := _ALIASES.get(word, word)) not in DIALECT_MODULE_NAMES:
        fix = suggestion(word, DIALECT_MODULE_NAMES) or f"use one of {', '.join(sorted(_SIGNS))}"
        raise UsageError(f"there is no SQL dialect {name!r}; {fix}")
    return dialect


def guessed_dialect(script: str) -> str:
    script = "\n".join(script.splitlines())
    code = _COMMENTS_AND_STRINGS.sub(lambda found: "''" if found[0][0] == "'" else " ", f"\n{script}\n").lower()
    scores = {name: sum(bool(re.search(sign, code)) for sign in signs.split()) for name, signs in _SIGNS.items()}
    if re.search(r"\s(string\b|array\s*<)", code):
        scores["mysql"] = 0  # Others have backticks too.
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else "databricks" if "`" in code else STANDARD


def guess_remark(dialect: str) -> str:
    return f"the SQL is {dialect or 'standard'}, which decides how wide some types are; --dialect names another"


def parses(text: str, dialect: str) -> Iterator[exp.Expr]:
    """What the text is in its own dialect, and then in others."""
    for each in dict.fromkeys((dialect, *_FALLBACKS)):
        with suppress(SqlglotError, ValueError):  # It lets the second out for some empty names.
            if len(found := sqlglot.parse(text, read=each)) == 1 and found[0]:
                yield found[0]


def column_definition(text: str, dialect: str) -> exp.ColumnDef | None:
    for statement in parses(f"CREATE TABLE t ({text})", dialect):
        match statement.this:
            case exp.Schema(expressions=[exp.ColumnDef() as column]):
                return column
    return None
