"""What stands for a value that can't be shown as it is."""

HIDDEN = "(hidden)"
SHOWN_BYTES = 256


def escaped(data: bytes) -> str:
    start = data[:SHOWN_BYTES]
    text = start.decode(errors="surrogateescape")
    shown = text if text.isprintable() and "\\" not in text else repr(start)[2:-1]
    return shown if len(data) <= SHOWN_BYTES else f"{shown}... ({len(data)} bytes)"
