"""`sandbox` and `demo`."""

import shlex
import signal
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from gatekeeper.cli.output import remark


def sandbox() -> None:
    """Run an embedded broker and registry on loopback, and print the variables that point at them."""
    from gatekeeper.sandbox.servers import LIMITS, running_sandbox

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running_sandbox() as servers:
        remark("# The sandbox is up. In another terminal:")
        for name, value in servers.variables.items():
            typer.echo(f"export {name}={shlex.quote(value)}")
        print(*(f"# {line}" for line in (*LIMITS, "Press Ctrl-C to stop it.")), sep="\n", file=sys.stderr)
        while True:
            time.sleep(3600)


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Then leave it running, with traffic and the status page, until Ctrl-C.")
    ] = False,
) -> None:
    """Watch a contract being registered and enforced. It needs no Docker and no Java, and ends by itself."""
    from gatekeeper.sandbox.demo import run_demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_demo(keep=keep)
