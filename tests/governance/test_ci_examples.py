"""The examples in deploy/ci and the pre-commit hook, run as far as they can be without their hosts."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.cli import environment
from tests.support.contracts import document, prop
from tests.support.tools import ROOT, program

pytestmark = pytest.mark.slow

WORKFLOW = ROOT / "deploy/ci/github-actions.yml"


def read(path):
    return YAML(typ="safe").load(path)


def github_scripts(job):
    return [
        step["run"] for step in read(WORKFLOW)["jobs"][job]["steps"] if step.get("run", "").startswith("gatekeeper")
    ]


def gitlab_scripts(job):
    return read(ROOT / "deploy/ci/gitlab-ci.yml")[f"{job}-contracts"]["script"]


def test_actionlint_accepts_the_workflow():
    actionlint = program("actionlint", "get it from conda-forge")
    done = subprocess.run([actionlint, WORKFLOW], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("scripts", "exits", "report"),
    [(github_scripts, [0, 1, 0], "summary.md"), (gitlab_scripts, [0, 0, 1], "contract-changes.md")],
)
def test_a_job_refuses_an_untruthful_version_and_another_registers(
    scripts, exits, report, repository, sandbox_url, cli
):
    def run(job, **more):
        variables = environment(
            RUNNER_TEMP=".", GITHUB_STEP_SUMMARY="summary.md", CI_MERGE_REQUEST_DIFF_BASE_SHA="HEAD^", **more
        )
        variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
        return [subprocess.call(["bash", "-ec", each], cwd=repository.root, env=variables) for each in scripts(job)]

    for version, names in ("1.0.0", "ab"), ("1.1.0", "a"):
        repository.write("contracts/parcels.odcs.yaml", document(*map(prop, names), version=version))
        repository.commit()
    assert run("check") == exits
    assert "set version: 2.0.0" in (repository.root / report).read_text()
    assert run("register", GATEKEEPER_REGISTRY_URL=sandbox_url) == [0]
    assert "1.1.0" in cli("pull", "parcels", GATEKEEPER_REGISTRY_URL=sandbox_url).out


def test_the_hook_lints_contracts_and_no_other_yaml(repository, cli):
    [hook] = read(ROOT / ".pre-commit-hooks.yaml")
    names = ["a.odcs.yaml", "in/b.odcs.yml", "c.odcs.json", "compose.yaml"]
    chosen = [name for name in names if re.search(hook["files"], name)]
    assert chosen == names[:3]
    for name in chosen:
        repository.write(name, document(prop("id"), topic=Path(name).name))
    executable, *arguments = hook["entry"].split()
    assert (executable, cli(*arguments, *chosen).code) == ("gatekeeper", 0)
    repository.write(chosen[1], document(prop("id", "nonsense")))
    assert cli(*arguments, *chosen).code == 1
