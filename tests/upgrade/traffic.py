"""The contracts and records that every deployment gets. Records come in rounds, and are dated from a common start."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

from tests.support.simulation import MINUTE

HERE = Path(__file__).parent

PARTITIONS = {"avro": 5, "json": 2, "addresses": 1}
"""By topic, without its prefix. The first has over half of all, so two workers must share it."""
PARCEL_TOPICS = ("avro", "json")
ROUND_MS = 7 * MINUTE
"""Windows are 10 minutes long, so each round leaves one open."""
WINDOW_RULES = {"volume", "takings", "heaviest", "named", "lanes", "fresh"}
KEYS = [("depot", "number"), *zip(("code", "serial", "price", "ratio", "due_on", "slot", "fine_slot", "labelled_at"))]


def write_contracts(folder):
    """Each parcel topic has two live majors. The first judges records from the past, and the second passes replays."""
    template = (HERE / "parcels.odcs.yaml").read_text()
    folder.mkdir()
    for format_ in PARCEL_TOPICS:
        for version, max_weight in (("1.0.0", "10"), ("2.0.0", "50")):
            text = template.replace("<FORMAT>", format_).replace("<VERSION>", version)
            (folder / f"{format_}-{version}.odcs.yaml").write_text(text.replace("<MAX_WEIGHT>", max_weight))


def parcel(number, time_ms, /, **changes):
    """Valid, and with keys that no other number has."""
    return {
        "depot": "Zürich",
        "number": number,
        "code": f"P-{number}",
        "serial": -(2**40) - number,
        "price": Decimal(number) + Decimal("0.50"),
        "ratio": number + 0.25,
        "due_on": date(2020, 1, 1) + timedelta(days=number),
        "slot": time(9, *divmod(number, 60), 250_000),
        "fine_slot": time(9, 30, 0, number),
        "labelled_at": datetime(2020, 1, 1, 0, 0, 0, number, UTC),
        "scanned_at": datetime.fromtimestamp(time_ms // 1000 - number % 50, UTC),
        "weight": number % 7,
        "recipient": None if number % 4 == 0 else "Ada",
        "lane": "?" if number % 5 == 0 else "A1",
    } | changes


def parcels(round_, start_ms, first):
    """One partition's records with their timestamps: some valid, some too heavy, and a repeat of each key."""
    changes = [{"weight": 11}, {"weight": 12}, {"weight": 99}] if round_ == 0 else [{"weight": 99}]
    changes += [{}] * 6
    for earlier in {0, max(0, round_ - 1)}:
        original = parcel(first + 100 * earlier + 4, 0)
        changes += [{name: original[name] for name in key} for key in KEYS]
    changes += [{}] * 3
    for index, change in enumerate(changes):
        time_ms = start_ms + round_ * ROUND_MS + index * ROUND_MS // len(changes)
        yield time_ms, parcel(first + 100 * round_ + index, time_ms, **change)


def first_number(topic, partition):
    """The Avro topic's partitions share no key. The JSON topic's share all, and its operator has narrowed its scope."""
    return 600 * partition * (topic == "avro")


def rounds(start_ms, now_ms):
    """Each round's records by topic and partition. The fifth is dated now, so that the second major judges it."""
    firsts = {(topic, n): first_number(topic, n) for topic in PARCEL_TOPICS for n in range(PARTITIONS[topic])}
    for round_ in range(4):
        addresses = [(start_ms + round_ * ROUND_MS, {"street": name, "road": None}) for name in ("High Street", "")]
        yield {("addresses", 0): addresses} | {place: [*parcels(round_, start_ms, n)] for place, n in firsts.items()}
    yield {
        place: [(now_ms, parcel(first + 598 + n, start_ms, weight=50 + n)) for n in (0, 1)]
        for place, first in firsts.items()
    }
