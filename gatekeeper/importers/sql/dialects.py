"""Which SQL a source is written in, and parsing that forgives a mix of them."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

import sqlglot
from sqlglot import Tokenizer, TokenType, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.errors import SqlglotError, TokenError
from sqlglot.tokenizer_core import Token

from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft

# It warns of what it can't parse, which the draft already lists.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

STANDARD = ""
SPARKS = ("spark", "spark2", "databricks", "hive")
FALLBACKS = (STANDARD, "postgres", "databricks", "mysql", "snowflake")

_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql", "mssql": "tsql", "flink": "spark"}
# Runs of tokens, each rare in the other dialects. The first dialect with the most of them wins.
# _ is any name, ' any string, ` a name in backticks, `.` a path in backticks, and ^ the start of a line.
_SIGNS = {
    "postgres": """::; _ SERIAL; _ BIGSERIAL; _ SMALLSERIAL; JSONB; BYTEA; TIMESTAMPTZ; [ ]; ALTER TABLE ONLY; OWNER TO;
        CHARACTER VARYING; AS ENUM; INHERITS (; CREATE DOMAIN; INT2; INT4; INT8; ~ '; ~ * '; SIMILAR TO; CITEXT;
        PARTITION OF; PG_CATALOG""",
    "databricks": """USING DELTA; USING PARQUET; USING ICEBERG; TBLPROPERTIES; PARTITIONED BY; < _ :; STORED AS;
        WATERMARK FOR; ROW <; WITH ( '; MAP <; SET TAGS""",
    "bigquery": "INT64; FLOAT64; BIGNUMERIC; OPTIONS ( DESCRIPTION; `.`",
    "snowflake": """TIMESTAMP_NTZ; TIMESTAMP_LTZ; TIMESTAMP_TZ; _ VARIANT; _ NUMBER; TRANSIENT TABLE;
        AUTOINCREMENT START; MASKING POLICY; ( 16777216 ); WITH TAG""",
    "mysql": """AUTO_INCREMENT; ENGINE =; UNSIGNED; _ ENUM (; CHARSET; `; TINYTEXT; MEDIUMTEXT; LONGTEXT; REGEXP '""",
    "tsql": """^ GO; TABLE [; CONSTRAINT [; NOCHECK; ( [; , [; NVARCHAR; DATETIME2; DATETIMEOFFSET;
        UNIQUEIDENTIFIER; CLUSTERED (; DBO .; ( MAX ); GETDATE (; IDENTITY ( 1; MASKED WITH""",
    "oracle": """VARCHAR2; NVARCHAR2; CLOB; NCLOB; SYSDATE; _ NUMBER; BINARY_FLOAT; BINARY_DOUBLE; NULL ENABLE;
        ) ENABLE; PCTFREE; SEGMENT CREATION; NUMBER ( *; LONG RAW; _ RAW (; NOCYCLE""",
    "sqlite": """PRAGMA; SQLITE_SEQUENCE; KEY AUTOINCREMENT; WITHOUT ROWID; GLOB '; COLLATE NOCASE; ON _ BEGIN""",
}


class _AnyTokenizer(Tokenizer):
    IDENTIFIERS: ClassVar = ['"', "`"]
    KEYWORDS: ClassVar = {"::": TokenType.DCOLON}
    NESTED_COMMENTS = False


class _EscapingTokenizer(_AnyTokenizer):
    STRING_ESCAPES: ClassVar = ["'", "\\"]


def named_dialect(name: str) -> str:
    word = name.strip().lower()
    if (dialect := _ALIASES.get(word, word)) not in DIALECT_MODULE_NAMES:
        fix = suggestion(word, DIALECT_MODULE_NAMES) or f"use one of {', '.join(sorted(_SIGNS))}"
        raise UsageError(f"there is no SQL dialect {name!r}; {fix}")
    return dialect


def guessed_dialect(script: str, draft: Draft) -> str:
    """Also notes the guess in the draft."""
    runs = set(_runs(_any_tokens(script), script))
    scores = {name: sum(tuple(sign.split()) in runs for sign in signs.split(";")) for name, signs in _SIGNS.items()}
    if runs & {("_", "STRING"), ("ARRAY", "<")}:
        scores["mysql"] = 0  # Others have backticks too.
    elif runs >= {("_", "NUMBER"), ("_", "LONG")}:
        scores["oracle"] += 1
    best = max(scores, key=scores.__getitem__)
    dialect = best if scores[best] else "databricks" if ("`",) in runs else STANDARD
    advice = "which affects types and checks; pass --dialect to change it"
    draft.assumed.append(f"the SQL dialect is {dialect or 'standard'}, {advice}")
    return dialect


def _any_tokens(script: str) -> list[Token]:
    """As far as they can be told before the dialect is known."""
    partial: list[Token] = []
    for tokenizer in (_AnyTokenizer(), _EscapingTokenizer()):
        with suppress(TokenError):
            return tokenizer.tokenize(script)
        partial = max(partial, tokenizer.tokens, key=len)
    return partial


def _runs(tokens: list[Token], script: str) -> Iterator[tuple[str, ...]]:
    ending: set[tuple[str, ...]] = set()
    line = 0
    for token in tokens:
        spellings = {token.text.upper()}
        if token.token_type.name.endswith("STRING"):
            spellings = {"'"}
        elif token.token_type is TokenType.IDENTIFIER:
            spellings = {"_"} if script[token.start] == '"' else {"_", "`.`" if "." in token.text else "`"}
        elif token.token_type is TokenType.VAR:
            spellings.add("_")
        starts = {(), *(run for run in ending if len(run) < 3), *([("^",)] if token.line > line else [])}
        ending, line = {(*run, each) for run in starts for each in spellings}, token.line
        yield from ending


def parses(text: str, dialect: str) -> Iterator[exp.Expr]:
    """What the text is in its own dialect, and then in others."""
    for each in dict.fromkeys((dialect, *FALLBACKS)):
        with suppress(SqlglotError, ValueError):  # It lets the second out for some empty names.
            if len(found := sqlglot.parse(text, read=each)) == 1 and found[0]:
                yield found[0]
