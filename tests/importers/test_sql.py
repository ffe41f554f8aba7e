"""CREATE TABLE, as people write it and as each database prints it."""

from decimal import Decimal

import pytest

from gatekeeper.errors import UsageError
from tests.importers.drafting import drafted
from tests.support.contracts import model

DIALECTS = {
    "postgres": (
        """CREATE TABLE t (a bigserial, b int8, c real, d float, e numeric(8,2), f timestamp(3) without time zone,
        g timestamp with time zone, h uuid, i bytea, j jsonb, k time, l smallint[], m int, n bit varying(3),
        o vector(3))""",
        "long long float double decimal(8,2) local-timestamp-millis timestamp-micros uuid bytes string time-micros "
        "array int string array",
    ),
    "mysql": (
        """CREATE TABLE `t` (`a` int(11) unsigned AUTO_INCREMENT, b bigint unsigned, c float, d datetime,
        e timestamp(6), f enum('x','y'), g enum('x y'), h bit(1), i decimal, `key` varchar(3), KEY k (a)
        ) ENGINE=InnoDB""",
        "long decimal(20,0) float local-timestamp-millis timestamp-micros enum string boolean decimal(10,0) string",
    ),
    "snowflake": (
        """create or replace transient table ${db}.s.t cluster by (a) (a INT, b NUMBER, c FLOAT, d TIMESTAMP_NTZ(9),
        e VARIANT, f ARRAY, g TIMESTAMP_LTZ(3) WITH TAG (x='y'))""",
        "long decimal(38,0) double local-timestamp-micros string string timestamp-millis",
    ),
    "bigquery": (
        """CREATE TABLE `my-project.d.t` (a INT64, b INT, c FLOAT64, d NUMERIC, e DATETIME, f TIMESTAMP, g BYTES,
        h ARRAY<STRUCT<x INT64, y STRING>>) PARTITION BY DATE(f)""",
        "long long double decimal(38,9) local-timestamp-micros timestamp-micros bytes array",
    ),
    "databricks": (
        """CREATE TABLE c.s.t (a LONG, b INT, c FLOAT, d TIMESTAMP, e TIMESTAMP_NTZ, f MAP<STRING, INT>,
        g STRUCT<x: INT, y: DECIMAL(4,1)>) USING DELTA PARTITIONED BY (day DATE)""",
        "long int float timestamp-micros local-timestamp-micros map record date",
    ),
    "tsql": (
        """CREATE TABLE [dbo].[t] ([a] [int] IDENTITY(1,1) PRIMARY KEY NONCLUSTERED, b BIT, c FLOAT, d DATETIME,
        e DATETIMEOFFSET(3), f UNIQUEIDENTIFIER ROWGUIDCOL, g MONEY, h TIMESTAMP, i NVARCHAR(MAX)) ON [PRIMARY]
        GO""",
        "int boolean double local-timestamp-millis timestamp-millis uuid decimal(19,4) bytes string",
    ),
    "flink": (
        """CREATE TEMPORARY TABLE t (a BIGINT, b ROW<x INT, y ROW<z STRING>>, c TIMESTAMP_LTZ(3), d BYTES,
        e AS PROCTIME(), f INT METADATA FROM 'partition' VIRTUAL, WATERMARK FOR c AS c - INTERVAL '5' SECOND,
        PRIMARY KEY (a) NOT ENFORCED) WITH ('connector' = 'kafka')""",
        "long record timestamp-millis bytes",
    ),
    "mysql's other names": ("CREATE TABLE t (a real, b serial) ENGINE=InnoDB CHARSET=utf8", "double decimal(20,0)"),
    "oracle": (
        "CREATE TABLE t (a NUMBER(*,0), b NUMBER(*,2), c NUMBER(2,5), d VARCHAR2(9 BYTE))",
        "decimal(38,0) decimal(38,2) decimal(5,5) string",
    ),
    "sqlite": ("CREATE TABLE sqlite_sequence(name,seq); CREATE TABLE t (a INTEGER, b)", "long string"),
    "standard": (
        "create table t (key varchar(3), index int, metadata text, mask text, comment text, period date, e float)",
        "string int string string string date double",
    ),
}


@pytest.mark.parametrize(("script", "types"), DIALECTS.values(), ids=DIALECTS)
def test_a_type_holds_what_it_holds_in_its_own_dialect(script, types):
    result = drafted(script)
    assert (result.topic.name, list(result.types.values())) == ("t", types.split())


def test_sql_that_starts_with_jinja_is_not_taken_for_yaml():
    with pytest.raises(UsageError, match="no CREATE TABLE that lists its columns"):
        drafted("{% set n = 1 %}\nSELECT {{ n }}", "model.sql")


def test_a_comment_ends_at_any_line_end():
    assert drafted("-- Orders\rCREATE TABLE t (a INT, b VARIANT)").types["a"] == "long"


def test_a_named_dialect_outranks_the_guess():
    assert drafted("CREATE TABLE t (a INT)", dialect="Snowflake").types == {"a": "long"}
    with pytest.raises(UsageError, match="did you mean 'postgres'"):
        drafted("CREATE TABLE t (a INT)", dialect="postgress")


def test_a_record_passes_exactly_when_the_table_would_take_the_row():
    result = drafted("""
        CREATE TABLE parcels (
          id INT PRIMARY KEY, depot VARCHAR(2) NOT NULL CHECK (depot IN ('NO', 'on')), slot SMALLINT,
          fee DECIMAL(6,2) CHECK (0 < fee AND fee <= 99.90), "net kg" INT, gross INT,
          UNIQUE (depot, slot), CONSTRAINT heavier CHECK (gross >= "net kg")
        )""")
    records = [
        ({"id": 1, "depot": "NO", "slot": 1, "fee": Decimal("99.90"), "net_kg": 2, "gross": 2}, []),
        ({"id": 2, "depot": "on", "net_kg": 2}, []),
        ({"id": 3, "depot": "on"}, []),
        ({"id": 1, "depot": "on"}, ["id.primaryKey"]),
        ({"id": 4, "depot": "NO", "slot": 1}, ["duplicateValues"]),
        ({"id": 5}, ["depot.required"]),
        ({"id": 6, "depot": "off"}, ["depot.enum", "depot.maxLength"]),
        ({"id": 7, "depot": "on", "slot": 40_000, "fee": Decimal(0)}, ["fee.exclusiveMinimum", "slot.format"]),
        ({"id": 8, "depot": "on", "net_kg": 2, "gross": 1}, ["sql"]),
    ]
    assert result.broken(*(record for record, _ in records)) == [rules for _, rules in records]
    assert result.left_out == ""


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ("n NOT IN (1, 2)", 3, 2),
        ("n NOT BETWEEN 1 AND 2", 3, 2),
        ("n <> ALL (ARRAY[1, 2])", 3, 2),
        ("n = 1 OR n = 3", 3, 2),
        ("n IS NULL OR n > 2", 3, 2),
        ("n > 0 AND n > 2", 3, 2),
        ("(n)::numeric >= ('-1'::integer)::numeric", -1, -2),
        ("n BETWEEN -1 AND 1", -1, 2),
        ("n % 2 = 1", 3, 2),
    ],
)
def test_a_check_rejects_what_is_false_and_passes_null(check, good, bad):
    result = drafted(f"CREATE TABLE t (n int, CHECK ({check}))", dialect="postgres")
    assert list(map(bool, result.broken({"n": good}, {"n": None}, {"n": bad}))) == [False, False, True]


def test_what_pg_dump_says_later_belongs_to_the_table():
    result = drafted(r"""
        \restrict abc
        CREATE TYPE public.mood AS ENUM ('calm', 'cross');
        CREATE TYPE public.spot AS (x integer, y integer);
        CREATE DOMAIN public.year AS integer CONSTRAINT recent CHECK ((VALUE >= 1901));
        CREATE FUNCTION f() RETURNS void AS $$
        CREATE TABLE scratch (a int); $$ LANGUAGE sql;
        CREATE TABLE public.visits (
            guest integer NOT NULL, day date NOT NULL, mood public.mood DEFAULT 'calm'::public.mood, seat public.spot,
            born public.year, room character varying(8), code text, host integer REFERENCES hosts,
            CONSTRAINT rooms CHECK (((room)::text
                = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[])))
        );
        CREATE TABLE public.hosts (id integer PRIMARY KEY);
        ALTER TABLE public.visits OWNER TO app;
        COMMENT ON TABLE public.visits IS 'Who''s here';
        COMMENT ON COLUMN public.visits.room IS 'A ${ROOM}; or none';
        ALTER TABLE ONLY public.visits ALTER COLUMN guest SET DEFAULT nextval('public.s'::regclass);
        COPY public.visits (guest) FROM stdin;
        1	it's a secret
        \.
        ALTER TABLE ONLY public.visits
            ADD CONSTRAINT visits_pkey PRIMARY KEY (day, guest);
        ALTER TABLE ONLY public.visits ADD CONSTRAINT fk FOREIGN KEY (guest, day) REFERENCES public.stays(who, since);
        CREATE UNIQUE INDEX one ON public.visits USING btree (code);
        CREATE UNIQUE INDEX part ON public.visits USING btree (room) WHERE (guest > 0);
        CREATE INDEX other ON public.visits USING btree (room);
        """)
    visits, hosts = result.data["schema"]
    columns = {each["name"]: each for each in visits["properties"]}
    assert (visits["description"], hosts["name"]) == ("Who's here", "hosts")
    assert result.topic.primary_key == (("day",), ("guest",))
    assert (result.types["mood"], result.avro["mood"]["default"], result.types["seat"]) == ("enum", "calm", "record")
    assert columns["born"]["logicalTypeOptions"] == {"minimum": 1901}
    assert columns["room"]["enum"] == [{"value": "a"}, {"value": "b"}]
    assert result.avro["room"]["doc"] == "A ${ROOM}; or none"
    assert [name for name, column in columns.items() if column.get("unique")] == ["code"]
    assert columns["host"]["relationships"] == [{"to": "hosts.id"}]
    assert visits["relationships"] == [{"from": ["visits.guest", "visits.day"], "to": ["stays.who", "stays.since"]}]
    for listed in ("NEXTVAL", "WHERE (guest > 0)", "CREATE INDEX, on line 27", "CREATE FUNCTION", "COPY"):
        assert listed in result.left_out
    assert "secret" not in result.text


def test_what_sql_server_says_later_belongs_to_the_table():
    result = drafted("""
        CREATE TABLE [dbo].[Order Lines]([Id] [int] NOT NULL, [Kind] [nchar](1) NULL, [Qty] [tinyint] NULL,
          [Phone] varchar(9) MASKED WITH (FUNCTION = 'default()'),
          CONSTRAINT [pk] PRIMARY KEY CLUSTERED ([Id] ASC) WITH (PAD_INDEX = OFF) ON [PRIMARY]) ON [PRIMARY]
        GO
        ALTER TABLE [dbo].[Order Lines] ADD CONSTRAINT [df] DEFAULT ((1)) FOR [Qty]
        ALTER TABLE [dbo].[Order Lines] WITH CHECK ADD CONSTRAINT [ck] CHECK (([Kind]=N'a' OR [Kind]=N'b'))
        GO""")
    assert (result.topic.name, result.avro["Qty"]["default"]) == ("Order_Lines", 1)
    assert result.topic.record.at(("Phone",)).hidden
    assert result.broken({"Id": 1, "Kind": "a", "Qty": 255}, {"Id": 1}, {"Id": 2, "Kind": "c", "Qty": -1}) == [
        [],
        ["Id.primaryKey"],
        ["Kind.pattern", "Qty.format"],
    ]


def test_mysql_may_define_a_column_again():
    result = drafted("""
        CREATE TABLE `t` (`id` int(11) NOT NULL, `note` text COMMENT 'it\\'s a row (1)') ENGINE=InnoDB COMMENT='Notes';
        ALTER TABLE `t` ADD PRIMARY KEY (`id`), ADD UNIQUE KEY `u` (`note`(10));
        ALTER TABLE `t` MODIFY `id` bigint NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=5;""")
    assert (result.types, result.topic.primary_key) == ({"id": "long", "note": "string"}, (("id",),))
    assert (result.topic.record.description, result.avro["note"]["doc"]) == ("Notes", "it's a row (1)")


def test_a_script_that_can_run_twice_gives_the_tables_that_it_leaves():
    result = drafted("""
        DROP TABLE IF EXISTS t; DROP INDEX IF EXISTS u;
        CREATE TYPE m AS ENUM ('old'); CREATE TABLE scratch (a m); DROP TABLE other, scratch CASCADE; DROP TYPE m;
        CREATE TYPE m AS ENUM ('new'); ALTER TYPE m OWNER TO app;
        CREATE TABLE IF NOT EXISTS t (a serial, m m); CREATE TABLE IF NOT EXISTS t (z int);
        ALTER TABLE t ADD COLUMN IF NOT EXISTS a int, ADD COLUMN IF NOT EXISTS b int;
        ALTER TABLE t DROP CONSTRAINT IF EXISTS t_b_check; ALTER TABLE t ADD CONSTRAINT t_b_check CHECK (b > 0);
        CREATE UNIQUE INDEX ON t (b);""")
    assert ([each["name"] for each in result.data["schema"]], list(result.types)) == (["t"], ["a", "m", "b"])
    assert result.avro["m"]["type"][1]["symbols"] == ["new"]
    assert result.broken({"a": 1, "b": 1}, {"b": 0}, {"a": 2, "b": 1}) == [
        [],
        ["a.required", "b.exclusiveMinimum"],
        ["b.unique"],
    ]


@pytest.mark.parametrize("mark", ["-- +goose ", "-- migrate:"])
def test_the_part_that_undoes_a_migration_is_not_applied(mark):
    steps = [("CREATE TABLE t (a int)", "DROP TABLE t"), ("ALTER TABLE t ADD b int", "ALTER TABLE t DROP b")]
    script = "".join(f"{mark}up\n{up};\n{mark}Down\n{down};\n" for up, down in steps)
    assert list(drafted(script).types) == ["a", "b"]


@pytest.mark.parametrize(
    ("rest", "blocks"),
    [
        (" CHECK (a > 0) NOT ENFORCED)", False),
        (", CONSTRAINT `c` CHECK ((`a` > 0)) /*!80016 NOT ENFORCED */) ENGINE=InnoDB", False),
        (", CHECK (a > 0) DISABLE)", False),
        (", CONSTRAINT [c] CHECK (a > 0))\nALTER TABLE t NOCHECK CONSTRAINT [c]", False),
        (", CONSTRAINT c CHECK (a > 0)); ALTER TABLE t NOCHECK CONSTRAINT ALL; ALTER TABLE t CHECK CONSTRAINT c", True),
        (", CHECK (a > 0) NOT VALID)", True),
    ],
)
def test_a_check_blocks_only_if_the_database_enforces_it(rest, blocks):
    assert [rule.blocks for rule in drafted(f"CREATE TABLE t (a int{rest}").topic.rules] == [blocks]


def test_a_mask_that_is_added_later_hides_the_column():
    result = drafted("CREATE TABLE t (a text); ALTER TABLE t ALTER COLUMN a ADD MASKED WITH (FUNCTION = 'email()')")
    assert result.topic.record.at(("a",)).hidden


def test_bytes_are_not_taken_for_the_characters_that_spell_them():
    result = drafted(r"CREATE TABLE t (a bytea DEFAULT '\x00ff', b bytea DEFAULT 'é', c bytea DEFAULT 'ok')")
    assert ([field["default"] for field in result.avro.values()], len(result.draft.left_out)) == ([None, None, "ok"], 2)


def test_only_a_literal_that_fits_is_a_default():
    result = drafted("""CREATE TABLE t (a int NOT NULL DEFAULT -1, b boolean DEFAULT true, c text DEFAULT '${HOME}',
        d date DEFAULT '1970-01-03', e int[] DEFAULT '{}', f text DEFAULT '', g date DEFAULT '0000-00-00',
        h timestamp DEFAULT now(), i text DEFAULT 'null', j int DEFAULT NULL)""")
    assert [field["default"] for field in result.avro.values()] == [-1, True, "${HOME}", 2, [], "", *[None] * 4]
    assert [each.partition(":")[0] for each in result.draft.left_out] == ["t.g", "t.h", "t.i"]


def test_a_check_that_a_rule_would_misread_is_listed():
    result = drafted("CREATE TABLE t (a int CHECK (a / 2 = 1), b jsonb CHECK (md5(b) <> ''), CHECK (a > z))")
    assert [rule.id for rule in result.topic.rules] == []
    for reason in ("divides whole numbers", "MD5", "no column 'z'"):
        assert reason in result.left_out
    assert "gatekeeper check" not in result.left_out  # It can't run what the draft doesn't hold.


def test_names_are_made_legal_and_stay_apart():
    result = drafted("""CREATE TABLE a.t ("x y" int, x_y int, "größe" int, "1st" int); CREATE TABLE b.t (a int)""")
    assert [topic.name for topic in model(result.text).topics] == ["a_t", "b_t"]
    assert list(result.types) == ["x_y", "x_y_", "gro_e", "_1st"]


def test_a_flink_table_names_its_topic_and_keeps_its_password():
    result = drafted("""CREATE TABLE t (`a b` INT) WITH ('connector' = 'kafka', 'topic' = 'shop.t', 'format' = 'json',
        'properties.bootstrap.servers' = 'broker:9092', 'properties.sasl.password' = 'hunter2')""")
    assert (result.topic.name, result.topic.format, list(result.types)) == ("shop.t", "json", ["a b"])
    assert "hunter2" not in result.text


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE t (a int", "not closed"),
        ("\nCREATE TABLE t (a text DEFAULT 'x)", "line 2: a quote"),
        ("CREATE TABLE t (a int, a int)", "two columns named 'a'"),
        ("CREATE TABLE t (a int, PRIMARY KEY (b))", "no column 'b'"),
        ("CREATE TABLE t (a int, b int);\nALTER TABLE t DROP COLUMN b", "line 2: DROP COLUMN b changes t"),
        ("CREATE TYPE m AS ENUM ('a'); CREATE TABLE t (a m); ALTER TYPE m ADD VALUE 'b'", "the type m; import a dump"),
        ("CREATE TABLE t (a int); CREATE UNIQUE INDEX u ON t (a); DROP INDEX IF EXISTS public.u", "changes t"),
        ("CREATE TABLE t (a int CHECK (a > 0)); ALTER TABLE t DROP CONSTRAINT IF EXISTS t_a_check", "changes t"),
        ("CREATE TABLE t (a int, CONSTRAINT C UNIQUE (a)); ALTER TABLE t DROP CONSTRAINT IF EXISTS c", "changes t"),
        ("CREATE TABLE t (a int); RENAME TABLE t TO u", "changes t"),
        ("CREATE TABLE t AS SELECT 1", "no CREATE TABLE that lists its columns"),
    ],
)
def test_a_script_that_cant_be_drafted_names_the_cause(script, cause):
    with pytest.raises(UsageError, match=cause):
        drafted(script)


def test_a_domains_check_within_a_composite_type_stays_on_its_own_field():
    record = drafted(
        "CREATE DOMAIN public.pos AS integer CONSTRAINT pos_check CHECK ((VALUE > 0));"
        "CREATE TYPE public.line AS (qty public.pos);"
        "CREATE TABLE public.t (l public.line, qty integer);"
    ).topic

    assert [rule.id for rule in record.rules] == ["l.qty.exclusiveMinimum"]
