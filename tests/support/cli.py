"""The command line: in this process for speed, or as a real process."""

import os
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

import pytest

from gatekeeper.cli.main import main


@dataclass
class Result:
    code: int
    out: str
    err: str
    raw: bytes


def environment(**variables):
    """The developer's own GATEKEEPER_ settings must never reach a test."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GATEKEEPER_")} | variables


def command(*arguments):
    return [sys.executable, "-m", "gatekeeper", *map(str, arguments)]


def spawn(*arguments, cwd=None, **variables):
    done = subprocess.run(command(*arguments), env=environment(**variables), cwd=cwd, capture_output=True, check=False)
    return Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(), done.stdout)


def call(capture, *arguments, **variables):
    capture.readouterr()
    with (
        mock.patch.dict(os.environ, environment(**variables), clear=True),
        mock.patch.object(sys, "argv", ["gatekeeper", *map(str, arguments)]),
        pytest.raises(SystemExit) as exit_,
    ):
        main()
    out, err = capture.readouterr()
    return Result(exit_.value.code or 0, out.decode(errors="replace"), err.decode(), out)
