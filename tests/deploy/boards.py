"""The files under deploy/, and promtool."""

import json
import runpy
import subprocess
import sys
from unittest import mock

from tests.support.tools import ROOT, program

GRAFANA, PROMETHEUS = ROOT / "deploy/grafana", ROOT / "deploy/prometheus"
HOW_TO_GET_PROMETHEUS = "install Prometheus (Debian: prometheus)"


def boards():
    return {file.stem: json.loads(file.read_text()) for file in sorted(GRAFANA.glob("dashboards/*.json"))}


def generator():
    """The names in generate.py, which finds its modules beside it, as a script does."""
    with mock.patch.object(sys, "path", [str(GRAFANA), *sys.path]):
        return runpy.run_path(str(GRAFANA / "generate.py"))


def promtool(*arguments, text=None):
    command = [program("promtool", HOW_TO_GET_PROMETHEUS), *arguments]
    done = subprocess.run(command, input=text, cwd=PROMETHEUS, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
