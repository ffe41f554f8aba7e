"""Rules that keep something of every row say so when there is no room for that."""

import subprocess

import pytest

from gatekeeper.files import memory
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
                "sys/fs/cgroup/jobs/memory.stat": "anon_thp 1\nanon 200\nfile 290\n",
            },
            300,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/docker/x\n4:memory:/docker/x\n",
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
