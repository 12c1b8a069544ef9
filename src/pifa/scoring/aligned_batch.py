"""The tokens and the alignment of some rows of a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from rapidfuzz.distance import Indel

from pifa.alignment.pairwise import Alignment
from pifa.io.corpus import Corpus
from pifa.scoring.scorer import Scorer
from pifa.scoring.terms import compute_coverage_mask, find_term_occurrences, parse_terms_column
from pifa.scoring.text_pairs import TextPairs
from pifa.scoring.token_table import TokenTable
from pifa.stats import Ints, Mask
from pifa.text.tokens import Tokens, TokenSequence, encode_as_characters

_BATCH_BYTES = 6_000_000  # of normalised references and hypotheses
_NAME_CLASSES = ("PERSON", "ORG", "GPE", "LOC", "FAC", "NORP", "PRODUCT", "EVENT", "WORK_OF_ART", "LAW", "LANGUAGE")


@dataclass(frozen=True)
class AlignedBatch:
    """A subset of rows. Every `row` in its tables is an index into `rows`.

    The alignment follows each row's best path through the reference's alternatives. Counts that must not depend on the
    system, such as those of terms and classes, use `shared_tokens` instead.

    Attributes:
        rows: The indices of these rows in the whole corpus.
        corpus: These rows.
        pairs: Their normalised texts.
        scorer: The scorer that normalised them.
    """

    rows: Ints
    corpus: Corpus
    pairs: TextPairs
    scorer: Scorer

    @property
    def table(self) -> pl.DataFrame:
        return self.corpus.table

    @cached_property
    def token_table(self) -> TokenTable:
        return TokenTable.from_corpus(self.corpus, self.pairs.texts["shared_ref"], self.scorer)

    @cached_property
    def shared_tokens(self) -> Tokens:
        """The tokens of `token_table`, repeated for each row."""
        return self.token_table.tokens.take_rows(self.token_table.utterance_indices)

    @cached_property
    def _alternative_rows(self) -> Ints:
        """The rows whose best path differs from the shared tokens."""
        return np.flatnonzero((self.pairs.texts["ref"] != self.pairs.texts["shared_ref"]).to_numpy())

    @cached_property
    def alignment(self) -> Alignment:
        texts = self.pairs.texts
        unit = self.scorer.unit or "word"
        ref = Tokens.from_texts(texts["ref"], unit) if len(self._alternative_rows) else self.shared_tokens
        return self.pairs.get_alignment(ref, Tokens.from_texts(texts["hyp"], unit))

    @cached_property
    def shared_indices(self) -> Ints:
        """The index into `shared_tokens` of each token of `alignment.ref`, or -1 if its row has no shared token."""
        path, shared = self.alignment.ref, self.shared_tokens
        positions = np.arange(len(path.flat)) - path.starts[path.rows]
        rows = self._alternative_rows
        for row, path_tokens, row_tokens in zip(
            rows, *encode_as_characters(path.take_rows(rows), shared.take_rows(rows))
        ):
            positions[path.starts[row] : path.starts[row + 1]] = _map_positions(path_tokens, row_tokens)
        has_shared_tokens = np.diff(shared.starts)[path.rows] > 0
        return np.asarray(np.where(has_shared_tokens, shared.starts[path.rows] + positions, -1))

    def map_to_path(self, shared_mask: Mask) -> Mask:
        """Convert a mask of `shared_tokens` to one of `alignment.ref`, followed by one False as a sentinel."""
        mask = np.append(shared_mask, False)
        return np.asarray(mask[np.append(self.shared_indices, -1)]) if len(self._alternative_rows) else mask

    @cached_property
    def missed_mask(self) -> Mask:
        """Whether each of `shared_tokens`, or an alternative that replaces it, is substituted or deleted."""
        path_indices = self.alignment.errors.filter(pl.col("op") != "I")["ref_index"].to_numpy()
        mask = np.zeros(len(self.shared_tokens.flat) + 1, bool)
        mask[self.shared_indices[path_indices] if len(self._alternative_rows) else path_indices] = True
        return mask[:-1]

    @cached_property
    def class_masks(self) -> dict[str, Mask]:
        """For each entity class, whether each of `shared_tokens` is in it."""
        table = self.token_table
        if not table.class_masks:
            return {}
        token_indices = table.tokens.get_token_indices(table.utterance_indices)
        return {name: mask[token_indices] for name, mask in table.class_masks.items()}

    @cached_property
    def terms(self) -> pl.DataFrame | None:
        """The token list (`units`) of each key term, and its `row` if it applies to only one."""
        if self.scorer.terms:
            return self.scorer.term_tokens
        row_terms = parse_terms_column(self.table)
        if row_terms is None:
            return None
        return row_terms.with_columns(units=self.scorer.tokenize_texts(row_terms["term"]))

    @cached_property
    def term_spans(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The `start` and `size` of the occurrences of `terms` in `shared_tokens`, and in the hypotheses."""
        assert self.terms is not None
        return find_term_occurrences(self.shared_tokens, self.terms), find_term_occurrences(
            self.alignment.hyp, self.terms
        )

    @cached_property
    def term_mask(self) -> Mask:
        """Whether each of `shared_tokens` is in one of `terms`."""
        return compute_coverage_mask(self.shared_tokens, self.term_spans[0])[:-1]

    @cached_property
    def term_error_mask(self) -> Mask:
        """Whether each error is on a token of a term, or inserts one."""
        errors = self.alignment.errors
        is_on_term = self.map_to_path(self.term_mask)[errors["ref_index"].to_numpy()]
        inserts_term = compute_coverage_mask(self.alignment.hyp, self.term_spans[1])[errors["hyp_index"].to_numpy()]
        return np.asarray(np.where((errors["op"] == "I").to_numpy(), inserts_term, is_on_term))

    @cached_property
    def name_mask(self) -> Mask:
        """Whether each of `shared_tokens` is in a key term or a named entity."""
        mask = np.zeros(len(self.shared_tokens.flat), bool) if self.terms is None else self.term_mask.copy()
        for name in self.class_masks.keys() & _NAME_CLASSES:
            mask |= self.class_masks[name]
        return mask

    def select_counted_errors(self, errors: pl.DataFrame) -> pl.DataFrame:
        """Filter a table that has a row for each error of `alignment` to the errors that the spec counts."""
        return errors.filter(self.term_error_mask) if self.scorer.terms else errors

    def add_positions(self, edits: pl.DataFrame) -> pl.DataFrame:
        """Add `ref_position` and `hyp_position`: `ref_index` and `hyp_index` relative to the start of the row."""
        rows = edits["row"].to_numpy()
        return edits.with_columns(
            ref_position=pl.col("ref_index") - self.alignment.ref.starts[rows],
            hyp_position=pl.col("hyp_index") - self.alignment.hyp.starts[rows],
        )

    def restore_rows(self, table: pl.DataFrame) -> pl.DataFrame:
        """Convert the `row` column of `table` to indices into the whole corpus."""
        return table.with_columns(row=pl.Series(self.rows[table["row"].to_numpy()], dtype=pl.Int64))


def split_into_batches(corpus: Corpus, pairs: TextPairs, scorer: Scorer, rows: Ints) -> Iterator[AlignedBatch]:
    """Yield the `rows` of `corpus` in order, in batches of about `_BATCH_BYTES` of text."""
    row_sizes = pairs.texts.select(pl.sum_horizontal(pl.col("ref", "hyp").str.len_bytes())).to_series().to_numpy()
    batch_numbers = np.cumsum(row_sizes[rows], dtype=np.int64) // _BATCH_BYTES
    for batch_rows in np.split(rows, np.flatnonzero(np.diff(batch_numbers)) + 1):
        yield AlignedBatch(batch_rows, corpus.take_rows(batch_rows), pairs.take_rows(batch_rows), scorer)


def _map_positions(path: TokenSequence, shared: TokenSequence) -> Ints:
    """Return the position in `shared` of each token of `path`.

    Between the tokens that both have, an alternative's tokens are spread evenly over the tokens that it replaces. If it
    replaces none, they belong to the preceding token.

    >>> _map_positions("in twenty twenty we".split(), "in 2020 we".split()).tolist()
    [0, 1, 1, 2]
    """
    positions = np.zeros(len(path), np.int64)
    path_start = shared_start = 0
    for block in Indel.editops(path, shared).as_matching_blocks():
        path_gap = block.a - path_start
        shared_gap = block.b - shared_start
        if path_gap and shared_gap:
            positions[path_start : block.a] = shared_start + np.arange(path_gap) * shared_gap // path_gap
        else:
            positions[path_start : block.a] = max(shared_start - 1, 0)
        path_start = block.a + block.size
        shared_start = block.b + block.size
        positions[block.a : path_start] = np.arange(block.b, shared_start)
    return positions
