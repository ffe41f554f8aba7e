"""The two builds of Gatekeeper that an upgrade involves: the last release, and the working tree."""

import io
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import ROOT, program, unavailable

RELEASED_COMMIT = "41af8f447a3d1af73b0fb87a5a7c419f5700916c"
"""What users have installed. Move it on with each release."""

# An editable install can supply any module that a build lacks, so each process checks where all of its own came from.
_LAUNCHER = """
import sys
from pathlib import Path

home = Path(sys.argv.pop(1))
sys.path.insert(0, str(home))
from gatekeeper.cli.main import main

try:
    main()
finally:
    files = [Path(module.__file__) for name, module in list(sys.modules.items()) if name.split(".")[0] == "gatekeeper"]
    if strays := [str(file) for file in files if not file.is_relative_to(home / "gatekeeper")]:
        sys.exit(f"modules came from outside {home}: {strays}")
"""


@dataclass(frozen=True)
class Build:
    home: Path
    """The folder that holds the package. Dependencies come from this interpreter."""

    def command(self, *arguments):
        """The process fails if it ran any module of another build."""
        return [sys.executable, "-c", _LAUNCHER, str(self.home), *map(str, arguments)]


WORKING_TREE = Build(ROOT)


def released_page(path):
    git = program("git", "install git")
    return subprocess.run(
        [git, "show", f"{RELEASED_COMMIT}:{path}"], cwd=ROOT, capture_output=True, check=True
    ).stdout.decode()


def install_release(folder):
    git = program("git", "install git")
    done = subprocess.run([git, "archive", RELEASED_COMMIT, "gatekeeper"], cwd=ROOT, capture_output=True, check=False)
    if done.returncode:
        unavailable(
            f"the upgrade test needs the released commit {RELEASED_COMMIT[:7]} from git's history, "
            f"as in a full clone: {done.stderr.decode().strip()}"
        )
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return Build(folder)
