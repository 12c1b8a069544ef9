"""The view of the errors that a cause rule receives."""

from collections.abc import Callable
from functools import cached_property

import polars as pl

from pifa.alignment.pairwise import Alignment, label_error_runs
from pifa.causes.vocabulary import Vocabulary
from pifa.stats import Mask
from pifa.text.tokens import Tokens

type ErrorPredicate = Callable[[ErrorBatch], pl.Series | pl.Expr]


class ErrorBatch:
    """The errors of some whole utterances, in text order. Every series has one value for each error.

    A predicate's value for an error must depend only on that error's utterance and on `vocabulary`.

    Attributes:
        vocabulary: The word classes of the whole corpus.
        table: The columns that a predicate may use if it returns an expression: `op`, `ref` and `hyp` (the properties
            `operation`, `ref_token` and `hyp_token`); `ref_length` and `hyp_length`, the utterance's token counts; and
            the group IDs `row` (an utterance), `run` (adjacent errors) and `span_index` (errors at most one hit apart).

    >>> ref, hyp = (Tokens.from_texts(pl.Series([text]), "word") for text in ("a red cat", "a cat"))
    >>> errors = ErrorBatch(Alignment.from_tokens(ref, hyp), Vocabulary())
    >>> errors.operation.item(), errors.ref_token.item(), errors.hyp_token.item(), errors.get_hyp_neighbors(1).item()
    ('D', 'red', None, 'cat')
    """

    def __init__(self, alignment: Alignment, vocabulary: Vocabulary, tagged_name_mask: Mask | None = None) -> None:
        """`tagged_name_mask` marks the reference tokens in a key term or a named entity, and ends with a sentinel."""
        self.vocabulary = vocabulary
        self._alignment = alignment
        self._tagged_name_mask = tagged_name_mask
        self._masks: dict[ErrorPredicate, pl.Series] = {}
        errors = alignment.get_errors_with_tokens()
        self.table = errors.with_columns(
            run=label_error_runs(0),
            span_index=label_error_runs(1),
            ref_length=pl.Series(alignment.ref.starts).diff().slice(1).gather(errors["row"]),
            hyp_length=pl.Series(alignment.hyp.starts).diff().slice(1).gather(errors["row"]),
        )

    @property
    def operation(self) -> pl.Series:
        """`S` for a substitution, `D` for a deletion and `I` for an insertion."""
        return self.table["op"]

    @property
    def ref_token(self) -> pl.Series:
        """The normalised reference token, or null for an insertion."""
        return self.table["ref"]

    @property
    def hyp_token(self) -> pl.Series:
        """The normalised hypothesis token, or null for a deletion."""
        return self.table["hyp"]

    @cached_property
    def is_tagged_name(self) -> pl.Series:
        """Whether the reference token is in a key term or a named entity."""
        if self._tagged_name_mask is None:
            return self.build_mask(pl.Series(dtype=pl.UInt32))
        return pl.Series(self._tagged_name_mask[self.table["ref_index"].to_numpy()]) & (self.operation != "I")

    def get_ref_neighbors(self, offset: int) -> pl.Series:
        """Return the reference token `offset` tokens after each error (before, if negative), or null if none is."""
        return self._get_neighbors(self._alignment.ref, self.table["ref_index"], self.operation == "I", offset)

    def get_hyp_neighbors(self, offset: int) -> pl.Series:
        """Return the hypothesis token `offset` tokens after each error (before, if negative), or null if none is."""
        return self._get_neighbors(self._alignment.hyp, self.table["hyp_index"], self.operation == "D", offset)

    def _get_neighbors(self, tokens: Tokens, token_indices: pl.Series, is_gap: pl.Series, offset: int) -> pl.Series:
        indices = token_indices + offset
        if offset > 0:
            indices -= is_gap.cast(pl.Int64)  # the index of a gap is already that of the next token
        starts = pl.Series(tokens.starts)
        rows = self.table["row"]
        is_outside_row = (indices < starts.gather(rows)) | (indices >= starts.gather(rows + 1))
        return tokens.gather(indices.set(is_outside_row, None))

    def build_mask(self, error_indices: pl.Series) -> pl.Series:
        """Return a mask that is true only at `error_indices`."""
        return pl.repeat(False, self.table.height, eager=True).scatter(error_indices.unique().sort(), True)

    def evaluate_predicate(self, predicate: ErrorPredicate) -> pl.Series:
        """Return the cached mask of `predicate`, with null as false."""
        if predicate not in self._masks:
            mask = self.table.with_columns(mask=predicate(self))["mask"]
            if mask.dtype not in (pl.Boolean, pl.Null):
                raise TypeError(f"the predicate must return Boolean values, got {mask.dtype}")
            self._masks[predicate] = mask.cast(pl.Boolean).fill_null(False)
        return self._masks[predicate]
