"""The reference tokens that all systems share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pifa.io.corpus import Corpus
from pifa.io.parsing import markup
from pifa.io.tables.columns import CONDITION_COLUMNS, find_present_columns, get_column_or_null
from pifa.scoring.scorer import Scorer
from pifa.scoring.terms import compute_coverage_mask, find_term_occurrences
from pifa.stats import Ints, Mask
from pifa.text.surface_forms import SurfaceForms
from pifa.text.tokens import Tokens


@dataclass(frozen=True)
class TokenTable:
    """The tokens of each utterance's reference, with its first alternatives. No hypothesis affects them.

    Attributes:
        utterances: One row for each utterance, with its entity tags.
        tokens: The tokens of each of `utterances`.
        utterance_indices: The index into `utterances` of each row of the source corpus.
    """

    utterances: Corpus
    tokens: Tokens
    utterance_indices: Ints
    _scorer: Scorer

    @classmethod
    def from_corpus(cls, corpus: Corpus, normalized_refs: pl.Series, scorer: Scorer) -> TokenTable:
        """Tokenise each utterance once.

        Args:
            corpus: A row for each utterance and system.
            normalized_refs: The normalised reference of each row.
            scorer: Supplies the unit, and the normalisers for entity tags and surface forms.
        """
        table = corpus.table
        first_rows = utterance_indices = np.arange(table.height)
        if table["system"].n_unique() > 1:
            keys = table.select(find_present_columns(table, *CONDITION_COLUMNS, "id", "ref"))
            first_row_by_row = keys.with_row_index().select(pl.min("index").over(keys.columns))["index"].to_numpy()
            first_rows, utterance_indices = np.unique(first_row_by_row, return_inverse=True)
            corpus = corpus.take_rows(first_rows)
        tokens = Tokens.from_texts(normalized_refs.gather(first_rows), scorer.unit or "word")
        return cls(corpus, tokens, utterance_indices, scorer)

    @cached_property
    def class_masks(self) -> dict[str, Mask]:
        """For each entity class, whether each token is in a phrase that is tagged with it."""
        tags = self.utterances.annotations.entities
        if tags.is_empty():
            return {}
        tags = tags.with_columns(units=self._scorer.tokenize_texts(tags["term"]))
        return {
            str(class_name): compute_coverage_mask(self.tokens, find_term_occurrences(self.tokens, class_tags))[:-1]
            for (class_name,), class_tags in tags.sort("class").group_by("class", maintain_order=True)
        }

    def to_frame(self) -> pl.DataFrame:
        """Return each token's `id`, `token`, `surface_form`, `speaker`, `start` and `classes`.

        `start` is in seconds. It is interpolated from the token's position in its utterance.
        """
        table = self.utterances.table
        rows = self.tokens.rows
        written_refs = markup.select_first_alternatives(table["ref"])
        forms = SurfaceForms.from_texts(
            written_refs, self.tokens, self._scorer.normalize_texts, self._scorer.unit or "word"
        )
        token_indices = pl.int_range(len(rows), eager=True)
        relative_positions = (token_indices - self.tokens.starts[rows]) / np.diff(self.tokens.starts)[rows]
        offset, duration = (get_column_or_null(table, name, pl.Float64) for name in ("offset", "duration"))
        class_names = [pl.when(pl.Series(mask)).then(pl.lit(name)) for name, mask in self.class_masks.items()]
        return (
            table[rows]
            .with_columns(
                token=self.tokens.flat,
                surface_form=forms.words.gather(forms.get_word_indices(token_indices)),
                speaker=get_column_or_null(table, "speaker", pl.String),
                start=offset + (duration * relative_positions).fill_null(0),
                classes=pl.concat_list(class_names or pl.lit(None, pl.String)).list.drop_nulls(),
            )
            .select("id", "token", "surface_form", "speaker", "start", "classes")
        )
