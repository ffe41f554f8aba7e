"""How many rejections `--max-rejected` lets through."""

import re
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Allowance:
    amount: Fraction
    is_percent: bool
    shown: str

    @classmethod
    def parse(cls, text: str) -> "Allowance":
        """Raises ValueError. A bare fraction is refused, since 0.5 could mean a half or half a percent."""
        found = re.fullmatch(r"(\d{1,18})|(\d{0,3}\.?\d{1,18}) ?%", text.strip(), re.ASCII)
        if not found or Fraction(found[2] or 0) > 100:
            raise ValueError(f"{text!r} is neither a count such as 10 nor a percentage such as 0.5%")
        return cls(Fraction(found[1] or found[2]), bool(found[2]), found[0])

    def objection(self, rejected: int, records: int, tombstones: int) -> str | None:
        if records == tombstones:
            return "the sample holds no record with a value, so it proves nothing"
        if rejected > (self.amount * records / 100 if self.is_percent else self.amount):
            return f"{rejected:,} of {records:,} would be rejected, which is more than {self.shown}"
        return None
