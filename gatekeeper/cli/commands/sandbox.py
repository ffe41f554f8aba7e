"""`gatekeeper sandbox`."""

import shlex
import signal
import sys
import time
from contextlib import suppress

import typer

from gatekeeper.cli.render.output import remark


def sandbox() -> None:
    """Run a throwaway broker and registry on this machine, and print the variables that point to them."""
    from gatekeeper.sandbox.servers import LIMITS, running_sandbox

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running_sandbox() as servers:
        remark("# The sandbox is up. In another terminal:")
        for name, value in servers.variables.items():
            typer.echo(f"export {name}={shlex.quote(value)}")
        print(*(f"# {line}" for line in (*LIMITS, "Press Ctrl-C to stop it.")), sep="\n", file=sys.stderr)
        while True:
            time.sleep(3600)
