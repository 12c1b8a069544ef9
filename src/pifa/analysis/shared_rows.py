"""The rows on which the cells of a train x test grid can be compared."""

import numpy as np
import polars as pl

from pifa.errors import PifaError
from pifa.io.tables.columns import CONDITION_COLUMNS, find_present_columns
from pifa.stats import Ints
from pifa.study.factors import Factor

_MIN_SHARED_FRACTION = 0.6  # the share of rows from which the test conditions count as copies of one test set


def find_shared_rows(table: pl.DataFrame, train: Factor, test: Factor) -> Ints:
    """Return the indices of the rows whose utterance all models have in that test condition.

    If the test conditions share most of their utterances, the utterance must also occur in all of them.
    """
    keys = table.select(*find_present_columns(table, "run", "speaker"), utterance=select_utterance_column(table))
    keys = keys.with_columns(train=train.codes, test=test.codes).with_row_index()
    if keys["utterance"].is_unique().all():  # row numbers, or ids that never recur
        if "speaker" not in keys.columns:
            return np.arange(table.height)
        keys = keys.with_columns(utterance="speaker")
    keys = keys.with_columns(model=pl.struct(find_present_columns(keys, "train", "run")).rank("dense"))
    utterance_columns = find_present_columns(keys, "utterance", "speaker")

    def is_in_all(column: str, *partition_columns: str) -> pl.Expr:
        return pl.col(column).n_unique().over(*utterance_columns, *partition_columns) == keys[column].n_unique()

    # Runs with separate test sets, as in cross-validation, share utterances only across training conditions.
    in_all_models, in_all_trainings = is_in_all("model", "test"), is_in_all("train", "test")
    keys = keys.filter(
        pl.when(in_all_models.any().over("test")).then(in_all_models)
        .when(in_all_trainings.any().over("test")).then(in_all_trainings)
        .otherwise(True)
    )  # fmt: skip
    in_all_tests = keys.filter(is_in_all("test"))
    is_same_test_set = "source" in table.columns or "speaker" in table.columns
    if is_same_test_set and in_all_tests.height >= _MIN_SHARED_FRACTION * keys.height:
        keys = in_all_tests
    return keys["index"].to_numpy().astype(np.int64)


def check_exclusion_size(table: pl.DataFrame, train: Factor, test: Factor, shared_rows: Ints) -> None:
    shared_counts = np.bincount(test.codes[shared_rows], minlength=len(test.levels))
    is_mostly_excluded = shared_counts < np.bincount(test.codes) / 2
    if is_mostly_excluded.any():
        column = is_mostly_excluded.argmax()
        models = table.select(*find_present_columns(table, "run"), train=train.labels).filter(test.codes == column)
        sizes = models.group_by(pl.all()).len().sort("len", "train")
        raise PifaError(
            f"Training on {sizes['train'][0]!r} has {sizes['len'][0]:,} of the {sizes['len'][-1]:,} rows on "
            f"{test.levels[column]!r}, in at least one run, so the models share under half of that test set. Complete "
            "it, or exclude it with --where."
        )


def select_utterance_column(table: pl.DataFrame) -> str:
    """Return `source` if it is unique within each cell, as for mixed copies with distinct ids; otherwise `id`."""
    has_source = (
        "source" in table.columns
        and table.n_unique(find_present_columns(table, "source", *CONDITION_COLUMNS)) == table.height
    )
    return "source" if has_source else "id"
