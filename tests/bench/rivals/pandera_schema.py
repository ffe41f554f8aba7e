"""The benchmark contract's rules as a hand-written Pandera schema for polars. Takes a file."""

import json
import sys

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from tests.bench.rivals.polars_query import STATUSES, has_valid_customer, has_valid_items, scan


def check(is_valid):
    return pa.Check(lambda data: data.lazyframe.select(is_valid(pl.col(data.key))))


schema = pa.DataFrameSchema(
    {
        "order_id": pa.Column(pl.String, pa.Check.str_length(max_value=36), unique=True),
        "placed_at": pa.Column(),
        "status": pa.Column(pl.String, pa.Check.isin(STATUSES)),
        "currency": pa.Column(pl.String, pa.Check.str_matches("^[A-Z]{3}$")),
        "total": pa.Column(checks=pa.Check.ge(0)),
        "coupon": pa.Column(pl.String, nullable=True),
        "customer": pa.Column(checks=check(has_valid_customer)),
        "items": pa.Column(checks=check(has_valid_items)),
        "channel": pa.Column(pl.String),
    }
)
# Given a lazy frame, it would check only the types.
frame, rejected = scan(sys.argv[1]).collect(), 0
try:
    schema.validate(frame, lazy=True)
except SchemaErrors as errors:
    rejected = errors.failure_cases["index"].n_unique()
print(json.dumps({"rows": frame.height, "rejected": rejected}))
