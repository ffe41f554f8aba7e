"""Compiles the per-record modules with mypyc. Where that fails, the same modules run interpreted."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SETUP = """
import sys
from mypyc.build import mypycify
from setuptools import setup

modules = mypycify(["--follow-imports=silent", *sys.argv[1:]], group_name="gatekeeper.native", debug_level="0")
for module in modules if sys.platform != "win32" else ():
    # Or no call between the compiled functions could be inlined.
    module.extra_compile_args = [*module.extra_compile_args, "-fvisibility=hidden"]
setup(name="native", packages=[], ext_modules=modules, script_args=["--quiet", "build_ext", "--build-lib=out"])
"""


class CompileHotPaths(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        root, scratch = Path(self.root), Path(self._scratch.name)
        shutil.copytree(root / "gatekeeper", scratch / "gatekeeper", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
        command = [sys.executable, "-c", SETUP, *self.config["modules"]]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if result.returncode:
            self.app.display_warning(f"Not compiled, so slower:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
            return
        for built in filter(Path.is_file, (scratch / "out").rglob("*")):
            place = built.relative_to(scratch / "out")
            if version == "editable":
                (root / place).unlink(missing_ok=True)  # A running process may have it mapped.
                shutil.copy(built, root / place)
            else:
                build_data["force_include"][str(built)] = place.as_posix()
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
