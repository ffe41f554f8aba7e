"""Prints requirements: each runtime dependency at its lower bound, and all else as pinned, where that fits.

Fails if a dependency has no lower bound, or if its bound can't be installed, as no test would then try it.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def lower_bounds() -> dict[str, Version]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    bounds = {}
    for requirement in (Requirement(line) for group in groups for line in group):
        if not (lowest := [each.version for each in requirement.specifier if each.operator == ">="]):
            sys.exit(f"pyproject.toml: give {requirement.name} a lower bound, with >=")
        bounds[canonicalize_name(requirement.name)] = Version(lowest[0])
    return bounds


def resolve(bounds: dict[str, Version]) -> list[str]:
    pins = (ROOT / ".ci/requirements.txt").read_text().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        # uv prefers the versions in its output file, so a new release of something else can't break CI.
        output = Path(folder, "requirements.txt")
        output.write_text("".join(f"{pin}\n" for pin in pins if pin.partition("==")[0] not in bounds))
        command = [find_uv_bin(), "pip", "compile", "--quiet", "--no-header", "--no-annotate"]
        command += ["--resolution=lowest-direct", f"--python={sys.executable}", f"--output-file={output}"]
        subprocess.run([*command, "--all-extras", "--group=test", "pyproject.toml"], cwd=ROOT, check=True)
        return output.read_text().splitlines()


if __name__ == "__main__":
    bounds = lower_bounds()
    requirements = resolve(bounds)
    lifted = [
        f"pyproject.toml: {name}>={bounds[name]} can't be tested, as the lowest that can be installed is {version}"
        for name, version in (line.split("==") for line in requirements)
        if name in bounds and Version(version) != bounds[name]
    ]
    print("\n".join(requirements))
    sys.exit("\n".join(lifted) or None)
