"""Rules that keep something of every row say so when there is no room for that."""

import subprocess

import polars as pl
import pytest

from gatekeeper.files import memory
from gatekeeper.files.readers import parts
from gatekeeper.files.readers.parquet import reader
from tests.support.contracts import document, prop

DISTINCT = {"id": "distinct", "type": "sql", "query": "SELECT COUNT(DISTINCT pin) FROM {object}", "mustBe": 2}
MACHINE = {"proc/meminfo": "MemTotal: 99 kB\nMemAvailable:  8 kB\nSwapFree: 1 kB\n"}


def test_the_rules_that_need_the_memory_are_named_and_the_others_need_none(check, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 10)
    fields = [prop("id", unique=True), prop("boss", relationships=[{"to": "parcels.id"}]), prop("pin", required=True)]
    contract, data = document(*fields, quality=[DISTINCT]), "id,boss,pin\na,a,1\nb,a,\n"

    refused = check(contract, a_csv=data)
    options = refused.err.partition("or pass ")[2].split()

    assert (refused.code, refused.out, "there is not enough memory" in refused.err) == (2, "", True)
    assert sorted(options[1::2]) == ["boss.relationship", "distinct", "id.unique"]
    assert check(contract, *options, a_csv=data).found == [(3, "pin.required", "pin")]


@pytest.mark.parametrize(
    ("code", "out", "err"),
    [(0, b'{"out_of_memory": true}', b""), (-9, b"", b""), (-6, b"", b"memory allocation of 8 bytes failed")],
)
def test_a_query_that_runs_out_of_memory_says_so_even_of_a_classified_field(check, monkeypatch, code, out, err):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], code, out, err))

    result = check(document(prop("pin", classification="secret"), quality=[DISTINCT]), a_csv="pin\n1\n")

    assert (result.code, "needs more memory" in result.rules["distinct"]["detail"]) == (1, True)


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, None),
        (MACHINE | {"proc/self/limits": "Max address space  unlimited  unlimited  bytes\n"}, 9 * 1024),
        (MACHINE | {"proc/self/limits": "Max address space  3000  9000", "proc/self/status": "VmSize:\t 2 kB"}, 952),
        (
            {
                "proc/self/cgroup": "0::/jobs/one\n",
                "sys/fs/cgroup/jobs/one/memory.max": "max\n",
                "sys/fs/cgroup/jobs/memory.max": "500\n",
                "sys/fs/cgroup/jobs/memory.stat": "anon_thp 1\nanon 150\nfile 290\nshmem 50\n",
            },
            300,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/docker/x\n4:blkio,memory:/docker/x\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "500\n",
                "sys/fs/cgroup/memory/memory.stat": "total_cache 290\ntotal_rss 100\n",
            },
            400,
        ),
    ],
    ids=["not Linux", "machine", "ulimit", "cgroup v2", "cgroup v1"],
)
def test_the_tightest_limit_decides_what_is_free(tmp_path, files, free):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    assert memory.free_bytes(tmp_path) == free


def test_parquet_rows_that_are_far_larger_than_those_before_come_a_few_at_a_time(check, monkeypatch, tmp_path):
    sizes, conform = [], reader.conform
    monkeypatch.setattr(parts, "PART_BYTES", 50_000)
    monkeypatch.setattr(
        reader, "conform", lambda it, *rest, **more: sizes.append(len(it)) or conform(it, *rest, **more)
    )
    texts = [None] * 1_000 + [f"{number:01000}" for number in range(2_000)]
    pl.DataFrame({"text": texts}).write_parquet(tmp_path / "late.parquet", row_group_size=500)

    assert check(document(prop("text")), tmp_path / "late.parquet").code == 0
    assert (sum(sizes), max(sizes[1:]) < 220) == (3_000, True)


def test_polars_running_out_of_memory_is_no_fault_of_the_data(check, monkeypatch):
    def panic(*_):
        raise pl.exceptions.PanicException("could not spawn threads: Cannot allocate memory")

    monkeypatch.setattr("gatekeeper.files.tally.RowCounter.add", panic)
    refused = check(document(prop("pin")), a_csv="pin\n1\n")
    assert (refused.code, "not enough memory to read the file" in refused.err) == (2, True)
