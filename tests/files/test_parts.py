"""A file is read in parts, and nothing in the report depends on where they end."""

import gzip
import io
import os
import subprocess
import tempfile
from functools import partial
from random import Random

import polars as pl
import pytest

from gatekeeper.files.readers import parts
from gatekeeper.files.readers.any_file import read_parts, read_table
from gatekeeper.files.readers.csv import rows
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.files.readers.parquet.footer import Footer
from gatekeeper.files.table import ROW
from tests.files import messy, samples
from tests.support.cli import command, environment
from tests.support.contracts import document, model, prop

NUMBERS = document(prop("n", "integer", logicalTypeOptions={"minimum": 0}))


@pytest.fixture
def part_size(monkeypatch):
    def set_size(rows, data_bytes=64):
        monkeypatch.setattr(parts, "PART_ROWS", rows)
        monkeypatch.setattr(parts, "PART_BYTES", data_bytes)
        monkeypatch.setattr("gatekeeper.files.duplicates._SORTED_AT_ONCE", rows)

    return set_size


@pytest.mark.parametrize("seed", range(16))
def test_tiny_parts_give_the_same_report(check, put, monkeypatch, part_size, seed):
    monkeypatch.setattr("gatekeeper.cli.commands.check.now_ms", lambda: int(messy.NOW.timestamp()) * 1000)
    monkeypatch.setattr("gatekeeper.files.readers.json_lines._MAX_REREADS", 1)
    chance = Random(seed)
    contract = messy.contract(chance, with_duckdb=seed == 0)
    suffixes = [messy.SUFFIXES[seed % 4], *chance.sample(messy.SUFFIXES, chance.choice([0, 1]))]
    files = [messy.file(chance, suffix, 14) for suffix in suffixes]
    arguments = [put(f"{index}{name}", data) for index, (name, data) in enumerate(files)]
    arguments += ["--examples", chance.choice([2, 1000])]
    if "towns.code" in str(contract):
        arguments += ["--with", "towns=" + put("towns.csv", messy.TOWNS)]

    whole = check(contract, *arguments)
    part_size(chance.choice([2, 3, 5]), chance.choice([200, 1000]))
    in_parts = check(contract, *arguments)

    assert whole.out or "can be read" in whole.err
    assert (in_parts.code, in_parts.document, in_parts.err) == (whole.code, whole.document, whole.err)


def test_any_text_gives_the_same_csv_rows_in_tiny_parts_and_without_the_fast_path(monkeypatch, part_size):
    topic, chance = model(document(prop("a"), prop("b"))).topics[0], Random(1)
    texts = [messy.csv_text(chance) for _ in range(60)]

    def read(text):
        table = read_table("a.csv", text.encode(), topic, TextOptions())
        return text, table.frame.rows(), table.faults.rows(), table.rows, table.notes

    with monkeypatch.context() as patch:
        patch.setattr(rows.RowReader, "_regular_rows", lambda *_: None)
        expected = [read(text) for text in texts]
    part_size(1)

    assert [read(text) for text in texts] == expected


@pytest.mark.parametrize("suffix", messy.SUFFIXES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_no_part_holds_the_whole_file(part_size, suffix, pack):
    records = [{"n": number} for number in range(40)]
    data = {
        "avro": samples.avro({"type": "record", "name": "R", "fields": [{"name": "n", "type": "int"}]}, records),
        "parquet": samples.parquet(pl.DataFrame(records)),
        "jsonl": samples.json_lines(records),
        "csv": samples.csv_file(records),
    }[suffix]
    part_size(10, 256)

    found = list(read_parts("a", io.BytesIO(pack(data)), model(NUMBERS).topics[0], TextOptions()))

    assert max(part.rows for part in found) <= 10
    assert pl.concat(part.frame for part in found).drop(ROW).to_dicts() == records


@pytest.mark.parametrize(
    ("field", "first", "last", "remark"),
    [
        (prop("v", "number", logicalTypeOptions={"maximum": 2}), "1.234", "1,5", "with a decimal comma"),
        (prop("v", "date", logicalTypeOptions={"maximum": "2030-01-31"}), "01/02/2030", "13/01/2030", "the day first"),
        (prop("v", logicalTypeOptions={"maxLength": 1}), "Ã©", "é", "line 8 is not UTF-8"),
    ],
)
def test_the_last_line_decides_how_the_first_is_read(check, part_size, field, first, last, remark):
    part_size(1)

    result = check(
        document(prop("n"), field), a_csv=("n;v\n" + f"1;{first}\n" + "1;\n" * 5 + f"1;{last}").encode("cp1252")
    )

    assert ([row for row, *_ in result.found], result.document["rows"]) == ([2], 7)
    assert remark in result.err


def test_what_shows_only_at_a_files_end_voids_its_rows_and_no_others(check, part_size):
    part_size(200, 640)
    late_text = samples.parquet(pl.DataFrame({"n": [None] * 500 + ["x"]}))

    result = check(NUMBERS, a_csv="n\n-1\n1\n", b_gz=gzip.compress(b"n\n" + b"-1\n" * 400)[:-3], c_parquet=late_text)

    assert result.found == [(0, "malformed", ""), (0, "schema", "n"), (2, "n.minimum", "n")]
    assert (result.document["rows"], result.document["rejected"]) == (503, 502)


@pytest.mark.parametrize("stated", [0, 3, 9])
def test_a_parquet_footer_with_the_wrong_number_of_rows_hides_none(check, part_size, stated):
    footer = Footer(samples.parquet(pl.DataFrame({"n": [1, 2, 3, 4, -5]})))
    part_size(2)

    result = check(NUMBERS, a_parquet=footer.file_with(footer.elements, stated))

    assert (result.found, result.document["rows"]) == ([(5, "n.minimum", "n")], 5)


def test_a_parquet_file_may_have_no_rows(check):
    result = check(NUMBERS, a_parquet=samples.parquet(pl.DataFrame(schema={"n": pl.Int64})))

    assert (result.code, result.document["rows"]) == (0, 0)


@pytest.mark.parametrize("rows_in_a_part", [1, 100])
def test_an_open_quote_is_followed_only_so_far(check, monkeypatch, part_size, rows_in_a_part):
    monkeypatch.setattr(rows, "MAX_ROW_CHARACTERS", 8)
    part_size(rows_in_a_part, 64 * rows_in_a_part)

    result = check(document(prop("s")), a_csv='s\n"a long first line\nb\nc"\n"d\neeee\nffff\ng"\n')

    assert (result.found, result.document["rows"]) == ([(5, "malformed", "")], 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_the_line_of_a_wrong_byte_is_counted_across_parts(check, part_size, encoding):
    part_size(1, 200)

    result = check(NUMBERS, a_csv=("\ufeffn\n" + "1\n" * 5).encode(encoding) + b"\xdc\x00\x81\x81")

    assert (result.code, "line 7 is not UTF-" in result.err) == (2, True)


def test_damaged_gzip_data_is_not_taken_for_another_encoding(check, part_size):
    part_size(100, 6400)
    data = gzip.compress(b"n\n" + b"1\n" * 9000, compresslevel=0).replace(b"1\n1", b"\x81\n1", 1)

    assert "gzip data is damaged" in check(NUMBERS, a_gz=data).violations[0]["message"]


def test_a_temporary_copy_that_cannot_be_written_is_no_fault_of_the_file(check, monkeypatch, part_size):
    monkeypatch.setattr(parts, "TemporaryFile", partial(tempfile.TemporaryFile, dir="absent"))
    part_size(1, 8)

    result = check(NUMBERS, a_gz=gzip.compress(samples.parquet(pl.DataFrame({"n": [1]}))))

    assert (result.code, "Set TMPDIR" in result.err) == (2, True)


def test_the_clock_is_read_once_standard_input_has_ended(check, monkeypatch):
    pipe = io.BytesIO(b"at\n2030-01-01T00:00:00Z\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pipe))
    monkeypatch.setattr("gatekeeper.cli.commands.check.now_ms", lambda: 1_893_456_005_000 * bool(pipe.tell()))
    contract = document(prop("at", "timestamp"), sla=[{"property": "freshness", "value": "1h", "element": "at"}])

    assert check(contract, "-").status("at.freshness") == ("passed", 5)


def test_standard_input_must_be_open_and_named_once(check, monkeypatch):
    assert "standard input can be read only once" in check(NUMBERS, "-", "-").err
    monkeypatch.setattr("sys.stdin", None)
    assert "standard input is closed" in check(NUMBERS, "-").err


def test_a_file_is_checked_with_standard_error_closed(check, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert check(NUMBERS, a_csv="n\n1\n").code == 0


@pytest.mark.slow
def test_a_pipe_is_read_with_a_bar_on_a_terminal_and_the_notes_after_it(put):
    terminal, device = os.openpty()
    arguments = command("check", put("c.yaml", NUMBERS), "-")

    done = subprocess.run(
        arguments,
        input=b"n,m\n-1,1\n",
        stdout=subprocess.PIPE,
        stderr=device,
        env=environment(TERM="xterm"),
        check=False,
    )

    shown = os.read(terminal, 10_000).decode()
    os.close(terminal)
    os.close(device)
    assert b"-:2: n: must be at least 0" in done.stdout
    assert shown.rindex("100%") < shown.index("not checked: m")
