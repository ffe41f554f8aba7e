"""A contract file's bytes as text, and back again."""

import codecs
import re
from dataclasses import dataclass

from gatekeeper.contract.model.findings import Code, Position, RefusalError

MAX_FILE_BYTES = 2 * 1024 * 1024

# UTF-32 comes first, as its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class ContractFile:
    """The text keeps its byte order mark and line ends, so that the file can be written again exactly."""

    text: str
    encoding: str = "utf-8"

    def to_bytes(self) -> bytes:
        return self.text.encode(self.encoding)


def decode(data: bytes) -> ContractFile:
    if len(data) > MAX_FILE_BYTES:
        raise RefusalError(Position(), Code.FILE_TOO_LARGE, "the file is over 2 MiB", "split the contract")
    encoding = _encoding(data)
    try:
        return ContractFile(data.decode(encoding), encoding)
    except UnicodeDecodeError as fault:
        before = data[: fault.start].decode(encoding)
        message = f"byte 0x{data[fault.start]:02x} is not valid {encoding.upper()}"
        raise RefusalError(position_after(before), Code.ENCODING, message, "save the file as UTF-8") from None


def position_after(text: str) -> Position:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    return Position(len(lines), len(lines[-1]) + 1)


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"
