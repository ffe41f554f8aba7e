"""A contract file's bytes as text, and back again."""

import json
import re
from dataclasses import dataclass, replace

from gatekeeper.contract.model.findings import Code, Position, RefusalError

MAX_FILE_BYTES = 2 * 1024 * 1024
LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class ContractFile:
    exact_text: str
    """With the file's byte order mark, if it has one, so that it can be stored and written again byte for byte."""
    encoding: str = "utf-8"

    @property
    def text(self) -> str:
        return self.exact_text.removeprefix("\ufeff")

    def with_text(self, text: str) -> "ContractFile":
        return replace(self, exact_text=self.exact_text.removesuffix(self.text) + text)

    def to_bytes(self) -> bytes:
        return self.exact_text.encode(self.encoding)


def decode(data: bytes) -> ContractFile:
    """YAML and JSON allow the same encodings, and tell them apart in the same way."""
    if len(data) > MAX_FILE_BYTES:
        raise RefusalError(Position(), Code.FILE_TOO_LARGE, "the file is over 2 MiB", "split the contract")
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # These codecs would write the file back in this machine's byte order.
        encoding += "-le" if data[0] == 0xFF else "-be"
    try:
        return ContractFile(data.decode(encoding), encoding)
    except UnicodeDecodeError as fault:
        before = ContractFile(data[: fault.start].decode(encoding)).text
        message = f"byte 0x{data[fault.start]:02x} is not valid {encoding.upper()}"
        raise RefusalError(position_after(before), Code.ENCODING, message, "save the file as UTF-8") from None


def position_after(text: str) -> Position:
    lines = LINE_END.split(text)
    return Position(len(lines), len(lines[-1]) + 1)
