"""The examples in deploy/ci and the pre-commit hook, run as far as they can be without their hosts."""

import json
import re
import shlex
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
FAKE_GH = Path(__file__).with_name("fake_gh.py")
BOT, MARKER = "github-actions[bot]", "<!-- gatekeeper-contracts -->"


def read(path):
    return YAML(typ="safe").load(path)


def github_scripts(job):
    return [step["run"] for step in read(WORKFLOW)["jobs"][job]["steps"] if "gatekeeper " in step.get("run", "")]


def gitlab_scripts(job):
    return read(ROOT / "deploy/ci/gitlab-ci.yml")[f"{job}-contracts"]["script"]


def test_actionlint_accepts_the_workflow():
    actionlint = program("actionlint", "get it from conda-forge")
    done = subprocess.run([actionlint, WORKFLOW], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("scripts", "exits", "report"),
    [(github_scripts, [0, 1, 0, 0], "summary.md"), (gitlab_scripts, [0, 0, 1, 0], "contract-changes.md")],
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
    port = {"name": "in", "contractId": "parcels", "version": "1.0.0"}
    repository.write("data products/a.yaml", {"kind": "DataProduct", "name": "billing", "inputPorts": [port]})
    assert run("check", PRODUCTS="data products") == exits
    assert all(each in (repository.root / report).read_text() for each in ("set version: 2.0.0", "| billing |"))
    assert run("register", GATEKEEPER_REGISTRY_URL=sandbox_url) == [0]
    assert "1.1.0" in cli("pull", "parcels", GATEKEEPER_REGISTRY_URL=sandbox_url).out

    # Only the registry knows that this number is taken.
    repository.write("contracts/parcels.odcs.yaml", document(*map(prop, "ab"), version="1.0.0"))
    repository.commit()
    repository.write("contracts/parcels.odcs.yaml", document(*map(prop, "abc"), version="1.1.0"))
    repository.commit()
    assert sum(run("check")) == 0
    assert sum(run("check", GATEKEEPER_REGISTRY_URL=sandbox_url, READ_ONLY_REGISTRY_URL=sandbox_url)) == 1


def test_both_examples_register_on_a_schedule():
    workflow, job = read(WORKFLOW), read(ROOT / "deploy/ci/gitlab-ci.yml")["register-contracts"]
    assert workflow["on"]["schedule"]
    assert workflow["jobs"]["register"]["if"] == "github.event_name != 'pull_request'"
    assert [each for each in job["rules"] if "schedule" in each["if"] and "changes" not in each]


def comment(number, author, body):
    return {"id": number, "user": {"login": author}, "body": body}


def run_comment_step(folder, comments, report, **more):
    """Returns the step's exit code, and the pull request's comments after it."""
    program("jq", "install it (Debian: jq)")
    [step] = [each for each in read(WORKFLOW)["jobs"]["check"]["steps"] if each.get("name") == "Comment"]
    gh = folder / "gh"
    gh.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(FAKE_GH)])} "$@"\n')
    gh.chmod(0o755)
    (folder / "report.md").write_text(report)
    (folder / "comments.json").write_text(json.dumps(comments))
    variables = environment(**step["env"] | {"NUMBER": "7"}, GITHUB_REPOSITORY="acme/shop", RUNNER_TEMP=".", **more)
    variables["PATH"] = f"{folder}:{variables['PATH']}"
    # GitHub sets pipefail only for a step that names its shell.
    shell = ["bash", "-eo", "pipefail"] if step.get("shell") == "bash" else ["bash", "-e"]
    code = subprocess.call([*shell, "-c", step["run"]], cwd=folder, env=variables)
    return code, json.loads((folder / "comments.json").read_text())


def test_the_workflow_updates_its_own_comment_and_no_other(tmp_path):
    earlier = [comment(1, BOT, "Coverage is 91%"), comment(2, "ana", "Why?")]
    ours = comment(102, BOT, f"{MARKER}\nfirst")
    assert run_comment_step(tmp_path, earlier, "first") == (0, [*earlier, ours])

    later = [comment(3, "ana", ours["body"]), comment(4, BOT, f"> {ours['body']}"), comment(5, BOT, "Deployed")]
    report = '`$(exit 1)` "größe"\n'
    updated = comment(102, BOT, f"{MARKER}\n{report}")
    assert run_comment_step(tmp_path, [*earlier, ours, *later], report) == (0, [*earlier, updated, *later])


def test_the_workflow_adds_no_second_comment_when_it_cannot_list_them(tmp_path):
    comments = [comment(1, BOT, f"{MARKER}\nfirst")]
    assert run_comment_step(tmp_path, comments, "second", FAILING_METHOD="GET") == (1, comments)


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
