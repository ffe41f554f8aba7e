import json
import os
import subprocess

import pytest

from tests.support.tools import program


class Repository:
    def __init__(self, root):
        self.root = root
        self.git("init", "-q")

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        command = [program("git", "install git"), *identity, *arguments]
        subprocess.run(command, cwd=self.root, env=isolated, check=True)

    def write(self, name, contract):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(contract, indent=1))

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-qm", "Edit contracts")


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)
