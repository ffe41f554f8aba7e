"""The benchmark contract's 8 record rules, as someone would write them without a contract."""

import re

_STATUSES = frozenset({"placed", "paid", "cancelled"})
_CURRENCY = re.compile(r"^[A-Z]{3}$").search
_EMAIL = re.compile(r"^[^@\s]+@[^@\s.]+(?:\.[^@\s.]+)+$").search
_SKU = re.compile(r"^[A-Z]{3}-[0-9]{4}$").search


def is_valid(order):
    email = order["customer"]["email"]
    return (
        len(order["order_id"]) <= 36
        and order["status"] in _STATUSES
        and _CURRENCY(order["currency"])
        and order["total"] >= 0
        and (email is None or _EMAIL(email))
        and order["items"]
        and all(item["qty"] >= 1 and _SKU(item["sku"]) for item in order["items"])
    )
