"""The benchmark contract's rules as one polars query. Takes a file, and `unique` to check the key too."""

import json
import sys

import polars as pl

ITEMS = pl.List(pl.Struct({"sku": pl.String, "qty": pl.Int32}))
EMAIL = r"^[^@\s]+@[^@\s.]+(?:\.[^@\s.]+)+$"
STATUSES = ["placed", "paid", "cancelled"]


def scan(file):
    """With the types stated, and times read by their format, as that is the fastest way."""
    if file.endswith(".parquet"):
        return pl.scan_parquet(file)
    types = dict.fromkeys(("order_id", "placed_at", "status", "currency", "coupon", "channel"), pl.String)
    types["total"] = pl.Float64
    if file.endswith(".csv"):
        rows = pl.scan_csv(file, schema_overrides=types).with_columns(
            pl.col("items").str.json_decode(ITEMS), customer=pl.struct(id="customer.id", email="customer.email")
        )
    else:
        customer = pl.Struct({"id": pl.Int64, "email": pl.String})
        # scan_ndjson takes three times as long on nested documents.
        document = pl.first().str.json_decode(pl.Struct(types | {"customer": customer, "items": ITEMS}))
        rows = pl.scan_lines(file).select(document.struct.unnest())
    return rows.with_columns(pl.col("placed_at").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="ms"))


def has_valid_customer(customer):
    return customer.struct["id"].is_not_null() & customer.struct["email"].str.contains(EMAIL).fill_null(value=True)


def has_valid_items(items):
    item = pl.element().struct
    is_valid = item["sku"].str.contains("^[A-Z]{3}-[0-9]{4}$") & (item["qty"] >= 1)
    return (items.list.len() >= 1) & items.list.eval(is_valid.fill_null(value=False)).list.all()


if __name__ == "__main__":
    rules = [
        pl.col("order_id").str.len_chars() <= 36,
        pl.col("placed_at").is_not_null(),
        pl.col("status").is_in(STATUSES),
        pl.col("currency").str.contains("^[A-Z]{3}$"),
        pl.col("total") >= 0,
        has_valid_customer(pl.col("customer")),
        has_valid_items(pl.col("items")),
        pl.col("channel").is_not_null(),
        *[pl.col("order_id").is_first_distinct()] * ("unique" in sys.argv[2:]),
    ]
    judged = scan(sys.argv[1]).select("placed_at", valid=pl.all_horizontal(rules).fill_null(value=False))
    found = judged.select(
        rows=pl.len(), rejected=(~pl.col("valid")).sum(), newest=pl.col("placed_at").filter("valid").max()
    )
    print(json.dumps(found.collect().row(0, named=True), default=str))
