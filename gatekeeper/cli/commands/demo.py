"""`gatekeeper demo`."""

import signal
from typing import Annotated

import typer


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep it running, with traffic and the console, until Ctrl-C.")
    ] = False,
) -> None:
    """Watch a contract being registered and enforced. It needs no Docker and no Java, and ends by itself."""
    from gatekeeper.sandbox.demo import run_demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_demo(keep=keep)
