"""The cause `other`: every error that no other rule matches."""

import sys

import polars as pl

from pifa.causes.cause_rule import CauseRule

RULE = CauseRule("other", "other mishearings", lambda _: pl.lit(True), priority=-sys.maxsize, units=("word", "letter"))
