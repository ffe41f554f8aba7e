"""A guided run: the real commands and the real service, against the sandbox. It prints what it reads back."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from rich import box
from rich.console import Console
from rich.table import Table

from gatekeeper.errors import UnavailableError
from gatekeeper.sandbox.servers import Sandbox, running_sandbox
from gatekeeper.sandbox.traffic import TOPIC, Traffic

_FILE, _DRAFT = "payments.odcs.yaml", "refunds.odcs.yaml"
_VALID, _DLQ, _VERDICTS = f"{TOPIC}.valid", f"{TOPIC}.dlq", "gatekeeper.verdicts"
_TRAFFIC_SECONDS = 6
_FLOOD = 300
_TIMEOUT_SECONDS = 30
# With --keep, each cycle is traffic and then a silence that is long enough to break the contract.
_CYCLE_SECONDS, _SILENT_SECONDS = 50, 10
_BAD_EVERY_SECONDS = 15


def run_demo(*, keep: bool = False) -> None:
    with running_sandbox() as sandbox, tempfile.TemporaryDirectory() as folder:
        _Demo(sandbox, Path(folder)).run(keep=keep)


class _Demo:
    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        self._sandbox = sandbox
        self._folder = folder
        self._console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 140)
        self._read: dict[str, list[Any]] = defaultdict(list)
        self._log = folder / "service.log"

    def run(self, *, keep: bool) -> None:
        contract = files(__package__).joinpath(_FILE).read_text()
        self._heading("1. Register a contract")
        self._register(contract, expected=0)
        schema = self._call("compile", _FILE).stdout
        self._heading("2. Try to register a breaking change as a minor version")
        self._register(contract.replace("decimal(10,2)", "decimal(10,4)").replace("1.0.0", "1.1.0"), expected=1)
        self._heading("3. Run the service, send good and bad payments, then stop sending")
        with self._service() as service, closing(self._reader()) as reader:
            self._wait(reader, "the service to start", lambda: bool(self._read[_VERDICTS]))
            self._read[_VERDICTS].clear()
            traffic = Traffic(self._sandbox, schema)
            sent = self._stream(traffic)
            self._console.print(
                f"Sent {sent} records. Waiting for the row count and freshness rules to notice the silence..."
            )
            self._wait(
                reader,
                "a failed verdict",
                lambda: len(self._read[_VALID] + self._read[_DLQ]) >= sent and self._all_rules_fail(),
            )
            self._report(sent)
            self._hold_and_recover(contract, traffic, reader)
            if keep:
                with self._web_console(contract) as announcement, suppress(KeyboardInterrupt):
                    self._say_where_to_look(announcement)
                    self._keep_sending(traffic, service)
            else:
                self._console.print("Next: `gatekeeper demo --keep` leaves all this running, with a web console.")

    def _failure(self, what: str) -> UnavailableError:
        return UnavailableError(f"{what}; the service's log ends with: {self._log.read_text()[-1000:]}")

    def _heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def _command(self, *arguments: str) -> dict[str, Any]:
        """The user's own settings must not point the demo anywhere else."""
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("GATEKEEPER_")}
        environment |= self._sandbox.variables | {"NO_PROXY": "127.0.0.1", "GATEKEEPER_STATE_DIR": str(self._folder)}
        return {"args": [sys.executable, "-m", "gatekeeper", *arguments], "cwd": self._folder, "env": environment}

    def _call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(**self._command(*arguments), capture_output=True, text=True, check=False)

    def _register(self, contract: str, expected: int) -> None:
        (self._folder / _FILE).write_text(contract)
        self._show("register", _FILE, expected=expected)

    def _show(self, *arguments: str, expected: int = 0) -> None:
        self._console.print(f"$ gatekeeper {shlex.join(arguments)}", style="cyan")
        done = self._call(*arguments)
        self._console.print((done.stdout + done.stderr).rstrip(), soft_wrap=True)
        if done.returncode != expected:
            raise UnavailableError(f"the demo expected {arguments[0]} to exit with {expected}, not {done.returncode}")

    @contextmanager
    def _service(self) -> Iterator[subprocess.Popen[bytes]]:
        self._console.print("$ gatekeeper run", style="cyan")
        with (
            self._log.open("a") as log,
            subprocess.Popen(**self._command("run", "--listen", "127.0.0.1:0"), stderr=log) as service,
        ):
            try:
                yield service
            finally:
                service.terminate()

    @contextmanager
    def _web_console(self, contract: str) -> Iterator[str]:
        """Yields the line with its link. Its folder has the version that is live, and a draft."""
        (folder := self._folder / "contracts").mkdir()
        (folder / _FILE).write_text(contract)
        (folder / _DRAFT).write_text(files(__package__).joinpath(_DRAFT).read_text())
        command = self._command("console", folder.name, "--listen", "127.0.0.1:0")
        with (
            self._log.open("a") as log,
            subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=log, text=True) as console,
        ):
            try:
                if not (announcement := console.stdout and console.stdout.readline().strip()):
                    raise self._failure("the console didn't start")
                yield announcement
            finally:
                console.terminate()

    def _reader(self) -> Consumer:
        config = {"bootstrap.servers": self._sandbox.bootstrap_servers, "group.id": "demo", "log_level": 0}
        reader = Consumer({**config, "allow.auto.create.topics": True})
        topics = {name: reader.list_topics(name, timeout=10).topics[name] for name in (_VALID, _DLQ, _VERDICTS)}
        starts = [(name, partition) for name, topic in topics.items() for partition in topic.partitions]
        reader.assign([TopicPartition(*each, OFFSET_BEGINNING) for each in starts])
        return reader

    def _stream(self, traffic: Traffic) -> int:
        traffic.send_bad()
        for _ in range(_TRAFFIC_SECONDS * 50):
            traffic.send_good()
            time.sleep(1 / 50)
        traffic.flush()
        return traffic.sent

    def _wait(self, reader: Consumer, what: str, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                raise self._failure(f"the demo gave up waiting for {what}")
            for message in reader.consume(1000, 0.1):
                if not message.error():
                    self._read[message.topic() or ""].append(message)

    def _verdicts(self) -> list[dict[str, Any]]:
        verdicts = (json.loads(message.value()) for message in self._read[_VERDICTS])
        return sorted(verdicts, key=lambda verdict: (verdict["window_end"], verdict["rule"]))

    def _all_rules_fail(self) -> bool:
        """Whether each rule has passed, and now fails."""
        verdicts = self._verdicts()
        latest = {verdict["rule"]: verdict["passed"] for verdict in verdicts}
        return len({verdict["rule"] for verdict in verdicts if verdict["passed"]}) == 2 and not any(latest.values())

    def _report(self, sent: int) -> None:
        self._heading("4. Read the topics back")
        self._console.print(
            f"{TOPIC}: {sent} sent   {_VALID}: {len(self._read[_VALID])}   {_DLQ}: {len(self._read[_DLQ])}"
        )
        letters = Table("Dead letter", "Rule", "Field", "Reason", box=box.SIMPLE_HEAD)
        for headers in (dict(message.headers()) for message in self._read[_DLQ]):
            origin = f"partition {int(headers['gatekeeper.partition'])}, offset {int(headers['gatekeeper.offset'])}"
            for violation in json.loads(headers["gatekeeper.violations"]):
                letters.add_row(origin, violation["rule"], violation["field"], violation["message"])
                origin = ""
        verdicts = Table("Window end (UTC)", "Rule", "Value", "Verdict", box=box.SIMPLE_HEAD)
        for verdict in self._verdicts():
            result, style = ("passed", None) if verdict["passed"] else ("FAILED", "red")
            verdicts.add_row(
                verdict["window_end"][11:19], verdict["rule"], f"{verdict['value']:g}", result, style=style
            )
        self._console.print(letters, verdicts)

    def _hold_and_recover(self, contract: str, traffic: Traffic, reader: Consumer) -> None:
        def logs(text: str) -> Callable[[], bool]:
            return lambda: text in self._log.read_text()

        self._heading("5. Register a major that is too strict, and send payments that were fine until now")
        self._register(contract.replace("exclusiveMinimum: 0", "minimum: 100").replace("1.0.0", "2.0.0"), expected=0)
        self._wait(reader, "the service to find 2.0.0", logs("1.0.0, 2.0.0"))
        valid, letters = len(self._read[_VALID]), len(self._read[_DLQ])
        for _ in range(_FLOOD):
            traffic.send_good()
        traffic.flush()
        self._wait(reader, "the topic to be held", logs(f"{TOPIC} is held"))
        self._show("status")
        self._heading("6. Roll that major back")
        self._show("retire", TOPIC, "--major", "2")
        routed = valid + letters + _FLOOD
        self._wait(reader, "the held payments", lambda: len(self._read[_VALID] + self._read[_DLQ]) >= routed)
        valid, letters = len(self._read[_VALID]) - valid, len(self._read[_DLQ]) - letters
        self._console.print(f"Of the {_FLOOD} payments, {valid} reached {_VALID} and {letters} went to {_DLQ}.\n")

    def _say_where_to_look(self, announcement: str) -> None:
        if not (page := re.search(r"status page at (\S+)", self._log.read_text())):
            raise self._failure("the service didn't log the address of its status page")
        self._heading("7. Look around")
        self._console.print(announcement, style="bold", soft_wrap=True)
        self._console.print(f"The status page is at {page[1]}")
        self._console.print(
            "Payments keep coming, with a few bad ones and a silence now and then. In another terminal:"
        )
        for name, value in self._sandbox.variables.items():
            self._console.print(f"export {name}={shlex.quote(value)}", style="cyan", soft_wrap=True)
        self._console.print("Press Ctrl-C to stop it all.")

    def _keep_sending(self, traffic: Traffic, service: subprocess.Popen[bytes]) -> None:
        second = 0
        while service.poll() is None:
            if second % _CYCLE_SECONDS < _CYCLE_SECONDS - _SILENT_SECONDS:
                for _ in range(random.randint(10, 30)):
                    traffic.send_varied()
                if second % _BAD_EVERY_SECONDS == 0:
                    traffic.send_bad()
                traffic.flush()
            time.sleep(1)
            second += 1
        raise self._failure("the demo's service has stopped")
