"""All that the engine knows of a record format.

To add one, write `formats/NAME/format.py` with a `FORMAT` that fits `Format`, and add NAME to `FORMAT_NAMES` in
`contract/model/contract.py`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import polars as pl

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.formats.records import Records, SchemaRef

UNKNOWN_FIELD = "the contract lacks this field, and rejects unknown fields"
HIDDEN = "(hidden)"
"""What `display` gives in place of a classified value."""
NO_VALUE = "tombstone"
"""In place of a fault's rule, for a record that only removes others. It passes, as a tombstone does."""
_SHOWN_BYTES = 256

Fault = tuple[str, str, str]
"""Why a record can't be read: a built-in rule, a field and a message."""

IsEncrypted = Callable[[str, Collection[str]], bool]
"""Whether producers encrypt the field that has this full name and these `confluent:tags`."""


@dataclass(frozen=True)
class WriterSchema:
    """The schema that a record's framing names."""

    format: str = ""
    """Empty if the schema is missing, or no format can read it."""
    parsed: Any = None
    """The format's own form of it."""
    name: str = ""
    """Of the type that it describes, where it has one."""
    full_name: str = ""
    """With its namespace or package."""
    branches: tuple["WriterSchema", ...] = ()
    """The types that each record chooses between, with its first bytes: a union's branches, or a file's messages."""
    prefix_bytes: int = 0
    """How many bytes chose this branch. A format is given the body without them."""
    problem: str = ""
    """Why there is no format."""
    is_malformed: bool = False
    """For a branch: whether the bytes that should have chosen one can't be read."""
    has_ciphertext: bool = False
    """Whether some fields are encrypted."""
    is_sealed: bool = False
    """Whether all that follows the framing is encrypted."""
    source: Any = None
    """The registry's own form of it."""


Writers = Mapping[SchemaRef, WriterSchema]


class Decoded(NamedTuple):
    frame: pl.DataFrame
    """In the contract's shape, with a row for each record that could be read."""
    rows: list[int]
    """The batch's row for each row of the frame."""
    faults: dict[int, list[Fault]]
    """By row of the batch, for the other records."""
    drifted: Sequence[int] = ()
    """Those of `rows` that have a field which the contract lacks."""
    truncates: Sequence[int] = ()
    """The batch's rows that empty a changelog's table."""


Decode = Callable[[Records, list[int]], Decoded]
"""Reads these rows of a batch, each from where the registry's framing ends. Bad bytes are faults, and never raise."""


class Reader(Protocol):
    """Reads the records of one writer schema for one contract."""

    topic: Topic
    """With the types that the frame has."""
    never_null: Collection[Path]
    """Fields that the writer can't leave null, so that no rule need ask."""
    written_as_long: Collection[Path]
    """The contract's `int` fields for which the writer has 64 bits, so that each value must be checked."""
    ciphertext: Collection[Path]
    """Fields that are encrypted, so that it can only show whether they are null."""

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        """Only these fields reach the frame. Of those in `presence`, it need only show whether they are null."""


class UnwritableError(Exception):
    def __init__(self, faults: list[tuple[str, str]]) -> None:
        self.faults = [(place.removeprefix("."), why) for place, why in faults]


class Encoder(Protocol):
    """Writes Python's values as a producer would, for the Python API."""

    @property
    def reader(self) -> Reader:
        """Reads what `encode` writes."""

    def encode(self, record: object) -> bytes:
        """Without framing. Raises UnwritableError."""


class Format(Protocol):
    title: str
    """Its name in messages."""
    schema_type: str
    """Its name in a schema registry."""
    needs_framing: bool
    """Whether a record can only be read by the schema that its framing names."""
    has_sized_integers: bool
    """If not, an integer field is as wide as its rules' bounds."""

    def parse_schema(self, text: str, is_encrypted: IsEncrypted | None) -> WriterSchema:
        """Raises ValueError for a schema that no record can be read with."""

    def split(
        self, writer: WriterSchema, records: Records, rows: list[int]
    ) -> Iterable[tuple[WriterSchema, list[int]]]:
        """Shares out the rows of a schema that has `branches`, in order. The same choice gives the same object.

        Every other method takes one of these branches, and never their parent.
        """

    def misfits(self, topic: Topic, writer: WriterSchema) -> list[tuple[str, str]]:
        """Each field that keeps the schema from fitting the contract, and why."""

    def undeclared(self, topic: Topic, writer: WriterSchema, body: bytes) -> Iterable[tuple[Path, Type | None]]:
        """A drifted record's fields that the contract lacks, with their types. If it needs framing, `body` is empty."""

    def reader(self, topic: Topic, writer: WriterSchema | None = None) -> Reader:
        """The writer must fit. With none, records are written as the contract says."""

    def encoder(self, topic: Topic) -> Encoder: ...

    def display(self, body: bytes, writer: WriterSchema, place: Place, encoding: str) -> object:
        """One record as JSON's values, with what `place` classifies hidden. Raises ValueError, which quotes nothing."""


def escaped(data: bytes) -> str:
    """What `display` gives for bytes."""
    start = data[:_SHOWN_BYTES]
    text = start.decode(errors="surrogateescape")
    shown = text if text.isprintable() and "\\" not in text else repr(start)[2:-1]
    return shown if len(data) <= _SHOWN_BYTES else f"{shown}... ({len(data)} bytes)"
