"""Programs that tests need and Python can't install. Downloads are cached outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from random import SystemRandom

import pytest

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
"""Small contracts, each with its right result in its first lines."""
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gatekeeper-tests"

_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>tests</groupId><artifactId>jars</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


def unavailable(how_to_get_it):
    """Skips the test, except in CI, where a skip would hide that a promise went unproved."""
    if os.environ.get("GATEKEEPER_TEST_REQUIRE_TOOLS"):
        pytest.fail(how_to_get_it)
    pytest.skip(how_to_get_it)


def program(name, how_to_get_it):
    return shutil.which(name) or unavailable(f"{name} is not installed: {how_to_get_it}")


def java(tool="java"):
    return program(tool, "install a JDK, 17 or later (Debian: default-jdk-headless)")


def shared(name):
    """Public test files, which are kept beside the checkout and not in it."""
    path = ROOT.parent / "shared" / name
    return path if path.exists() else pytest.skip(f"../shared/{name} is absent")


def cached(name, build):
    """The folder that `build` fills once, even when several test processes ask at the same time."""
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            build(folder)
            (folder / "done").touch()
    return folder


def maven(folder, *arguments):
    mvn = program("mvn", "install Maven (Debian: maven)")
    done = subprocess.run([mvn, "-q", "-B", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        unavailable(f"Maven could not download what the test needs: {done.stdout[-500:]}")


def classpath(*artifacts):
    """For artifacts named as group:name:version, with all that they depend on."""

    def download(folder):
        (folder / "pom.xml").write_text(
            _POM.format("".join(_DEPENDENCY.format(*each.split(":")) for each in artifacts))
        )
        maven(folder, "dependency:copy-dependencies", "-DoutputDirectory=libs")

    digest = hashlib.sha256(" ".join(artifacts).encode()).hexdigest()[:8]
    return f"{cached(f'jars-{digest}', download)}/libs/*"


def free_port():
    """Below the ephemeral range, where an outgoing connection could take it before its server has started."""
    while True:
        port = SystemRandom().randrange(10_000, 32_768)
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port


def eventually(condition, seconds=90, explain=str):
    """Returns the condition's first true result. The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {seconds} s\n{explain()}")
        time.sleep(0.1)
    return result
