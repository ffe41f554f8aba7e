"""The manual's path from an existing topic to an enforced contract, run as it is written."""

import re
import shlex
import subprocess
import sys

from tests.support.cli import command, environment
from tests.support.guides import shows
from tests.support.tools import ROOT


def test_each_command_succeeds_and_prints_what_the_page_shows(stage, tmp_path):
    page = (ROOT / "docs/guides/adopt-a-topic.md").read_text().replace("parcels", topic := stage.topic(partitions=3))
    (producer,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    steps = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL)).split("$ gatekeeper ")[1:]

    def run(arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(arguments, env=environment(**stage.variables), cwd=tmp_path, check=False, **pipes)
        assert done.returncode == 0, done.stdout
        return done.stdout

    run([sys.executable, "-c", producer])
    for typed, _, shown in (step.partition("\n") for step in steps):
        printed = run(command(*shlex.split(typed)))
        assert shows(shown, printed), f"{typed}\n{printed}"

    assert {step.split()[0] for step in steps} >= {"import", "backtest", "edit", "register", "run"}
    assert len(stage.read_all(f"{topic}.valid")) == 997
