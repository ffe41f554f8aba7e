"""A real PostgreSQL, on loopback, that asks for a password and can stream its changes."""

import os
import shutil
import signal
import subprocess
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from tests.support.tools import eventually, free_port, unavailable

USER, PASSWORD = "gatekeeper", "correct-horse-battery"


@dataclass(frozen=True)
class Database:
    port: int
    name: str = "postgres"

    @property
    def url(self):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{self.name}"

    def execute(self, statements):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def another(self):
        """An empty database on the same server."""
        name = f"d{uuid.uuid4().hex[:8]}"
        self.execute(f"CREATE DATABASE {name}")
        return Database(self.port, name)


def _programs():
    # Debian keeps the server's programs off the PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda each: float(each.parts[-3]))
    initdb = shutil.which("initdb") or (installed and installed[-1])
    return Path(initdb or unavailable("initdb is not installed: install PostgreSQL (Debian: postgresql)")).parent


@contextmanager
def postgres():
    """Yields the server's first database."""
    programs, database = _programs(), Database(free_port())

    def answers():
        try:
            return database.execute("SELECT 1")
        except psycopg.OperationalError:
            return False

    # It refuses to run as root, and no other user may enter pytest's folders.
    with TemporaryDirectory(prefix="gatekeeper-postgres-") as home:
        folder, user = Path(home), "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        for owned in (folder, folder / "password") if user else ():
            shutil.chown(owned, user)
        options = ["-U", USER, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "-N"]
        subprocess.run([programs / "initdb", *options, "data"], cwd=folder, user=user, check=True, capture_output=True)
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": database.port,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "fsync": "off",
            "timezone": "UTC",
        }
        command = [programs / "postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
        log = folder / "postgres.log"
        with (
            log.open("w") as output,
            subprocess.Popen(command, cwd=folder, user=user, stdout=output, stderr=output) as process,
        ):
            try:
                eventually(answers, explain=log.read_text)
                yield database
            finally:
                process.send_signal(signal.SIGQUIT)  # Unlike a kill, this ends its children too.
