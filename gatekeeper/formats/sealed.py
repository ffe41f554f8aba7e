"""Records whose whole value is encrypted. Nothing in them can be read, and none is malformed."""

from collections.abc import Collection

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.formats.protocol import Decode, Decoded


class SealedReader:
    never_null: Collection[Path] = ()
    written_as_long: Collection[Path] = ()

    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self.ciphertext: Collection[Path] = {field.path for field in topic.record.walk()}

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        return lambda _, rows: Decoded(pl.DataFrame({"gatekeeper.row": rows}), rows, {})
