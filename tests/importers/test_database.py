"""A live table drafts as the SQL that made it does, and its password shows nowhere."""

import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import NullPool, create_engine, inspect

from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.importers.database import reflection
from gatekeeper.importers.database.source import table_draft
from gatekeeper.importers.sql.script import sql_draft
from tests.importers.drafting import drafted
from tests.support.postgres import PASSWORD
from tests.support.tools import free_port

PORTABLE = """
    CREATE TABLE parcels (
        id bigint NOT NULL, line integer NOT NULL, code varchar(8) NOT NULL, grams integer, price numeric(10,2),
        note text DEFAULT '50%: it''s :late', sent date, due date, "from" text,
        PRIMARY KEY (id, line), UNIQUE (code), CHECK (grams > 0), CHECK (due >= sent)
    );
    CREATE UNIQUE INDEX by_day ON parcels (sent, "from");
"""
COMMENTS = """
    COMMENT ON TABLE parcels IS 'One ${PARCEL};\n\\copy it''s';
    COMMENT ON COLUMN parcels."from" IS 'C:\\';
"""


@pytest.fixture
def sqlite(tmp_path):
    def made(script):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
            connection.executescript(script)
        return f"sqlite:///{tmp_path / 'shop.db'}"

    return made


def properties(draft):
    return {each["name"]: each for each in draft.objects[0]["properties"]}


def test_a_sqlite_table_drafts_as_its_sql_does(sqlite):
    script = PORTABLE.replace("varchar(8)", "varchar(8) COLLATE NOCASE")
    live, written = table_draft(sqlite(script), "Parcels"), drafted(script, dialect="sqlite").draft
    assert live == written
    assert "duplicates under a collation" in live.left_out[0]


def test_a_postgres_table_drafts_as_its_sql_does(database):
    script = f"""
        CREATE TYPE state AS ENUM ('sent', 'won''t'); CREATE TYPE box AS (width integer, states state[]);
        CREATE DOMAIN amount AS numeric(8,2) NOT NULL CHECK (VALUE > 0) CHECK (VALUE < 100);
        {PORTABLE.replace("due date,", "due date, state state, size public.box, fee amount, at timestamptz(3),")}
    """.replace("box", "crate")
    database.execute(script + "ALTER TABLE parcels ADD gone int; ALTER TABLE parcels DROP gone")
    live = table_draft(database.url, "parcels")
    assert live == drafted(script, dialect="postgres").draft
    assert properties(live)["fee"]["logicalTypeOptions"] == {"exclusiveMinimum": 0, "exclusiveMaximum": 100}


def test_comments_and_masks_carry_over_to_a_login_with_no_right_to_the_rows(database):
    mask = (
        "INSERT INTO pg_seclabel VALUES ('parcels'::regclass, 'pg_class'::regclass, 3, 'anon', 'MASKED WITH VALUE 0')"
    )
    database.execute(f"{PORTABLE}{COMMENTS}{mask}; CREATE USER {database.name} PASSWORD 'p@ss/word'")
    draft = table_draft(f"postgres://{database.name}:p%40ss/word@127.0.0.1:{database.port}/{database.name}", "parcels")
    assert draft.objects[0]["description"] == "One ${PARCEL};\n\\copy it's"
    assert properties(draft)["from"]["description"] == "C:\\"
    assert properties(draft)["code"]["classification"] == "restricted"


def test_a_schema_chooses_between_tables_of_one_name(database):
    database.execute("""
        CREATE SCHEMA "Shop"; CREATE TABLE "a.b" (own int); CREATE TABLE "Shop"."a.b" (other int);
        CREATE TABLE "Shop".split (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE "Shop".part PARTITION OF "Shop".split FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE child (id int REFERENCES "Shop".split); CREATE VIEW seen AS SELECT own AS shown FROM "a.b";
    """)
    for name, column in {'"a.b"': "own", 'shop."a.b"': "other", "shop.split": "id", "seen": "shown"}.items():
        assert list(properties(table_draft(database.url, name))) == [column]
    assert properties(table_draft(database.url, "child"))["id"]["relationships"] == [{"to": "split.id"}]
    with pytest.raises(UsageError, match=r"the schema public has no table 'chlid'.*child"):
        table_draft(database.url, "chlid")
    with pytest.raises(UsageError, match="the database has no schema 'nowhere'"):
        table_draft(database.url, "nowhere.child")


def test_reflection_alone_gives_a_portable_table_whole(database):
    """The way of any other database, on one that can be compared with its own catalog."""
    database.execute(PORTABLE + "COMMENT ON COLUMN parcels.code IS 'It''s short'")
    engine = create_engine(database.url.replace("postgresql", "postgresql+psycopg"), poolclass=NullPool)
    statements, unknown = reflection.statements(inspect(engine), None, "parcels", "postgres")
    (reflected,), (own,) = (
        each.objects for each in (sql_draft(";".join(statements), "", "postgres"), table_draft(database.url, "parcels"))
    )
    assert (reflected["properties"], unknown) == (own["properties"], [])
    assert sorted(reflected["quality"], key=str) == sorted(own["quality"], key=str)


def test_a_sqlite_view_gives_its_columns(sqlite):
    url = sqlite(PORTABLE + "CREATE VIEW heavy AS SELECT grams, 1 + 1 AS two FROM parcels")
    draft = table_draft(url, "heavy")
    assert [each["logicalType"] for each in properties(draft).values()] == ["integer", "string"]
    assert draft.assumed[0].startswith("heavy.two: a string")


def test_a_refused_login_shows_no_password(database):
    with pytest.raises(UnavailableError, match="password authentication failed") as refusal:
        table_draft(database.url.replace(PASSWORD, "hunter2"), "parcels")
    assert "hunter2" not in str(refusal.value)
    # The server quotes the database's name.
    with pytest.raises(UnavailableError, match=r'database "\*\*\*" does not exist'):
        table_draft(database.url.replace(database.name, PASSWORD), "parcels")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "database_url is not set"),
        ("host=127.0.0.1 password=hunter2", "must be a URL such as"),
        ("jdbc:postgresql://127.0.0.1:{port}/shop?password=hunter2", "must be a URL such as"),
        ("postgresql://ada:hunter2/shop", "must be a URL such as"),
        ("postgresql://ada:x@hunter2@127.0.0.1:{port}/shop", "%40"),
        ("postgresql://ada:hunter2@127.0.0.1:{port}/shop", "can't read the database.*refused"),
        ("postgresql+asyncpg://ada:hunter2@127.0.0.1:{port}/shop", "asyncio driver"),
        ("nosql://ada:hunter2@127.0.0.1:{port}/shop", "has no dialect nosql"),
        ("mysql+pymysql://ada:hunter2@127.0.0.1:{port}/shop", 'pip install "pymysql"'),
        ("sqlite:///absent.db", "'absent.db', which doesn't exist"),
        ("sqlite:///notes.txt", "not a database"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(url, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "pymysql", None)
    (tmp_path / "notes.txt").write_text("These are only notes. " * 10)
    with pytest.raises((UsageError, UnavailableError), match=message) as refusal:
        table_draft(url.format(port=free_port()), "parcels")
    assert "hunter2" not in str(refusal.value)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


def test_without_sqlalchemy_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    with pytest.raises(UsageError, match=r"odcs-gatekeeper\[sql\]"):
        table_draft("sqlite:///shop.db", "parcels")
