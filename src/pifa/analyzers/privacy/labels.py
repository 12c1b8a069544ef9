"""The choice between a name and a label, for every system, factor, level and condition."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pifa.analysis.factor_info import FactorInfo, describe_factors, get_interval_levels
from pifa.analyzers.base import AnalysisData
from pifa.analyzers.privacy.deduction import find_complementary_levels
from pifa.analyzers.privacy.harmless_names import is_harmless
from pifa.io.tables.columns import ALIASES, COMMON_FACTORS, find_present_columns, normalize_column_name
from pifa.notes import Note
from pifa.schemas import LabelKeyRow, Sharing
from pifa.stats import Ints, Mask
from pifa.study.clusterings import MIN_CLUSTERS, Clustering
from pifa.study.factors import Factor, cross_factors
from pifa.study.filtering import CLEAN, MISSING
from pifa.study.spec import AnalysisSpec
from pifa.study.study import Study, count_clusters_by_level

OMITTED = "…"


class Labels:
    """The display name of each name in a `--no-text` report.

    Args:
        data: The input of the analyzers.
        public_names: The names that the user gave as options, or that pifa wrote.
        names_by_kind: The systems, factors and conditions that occur in the shared tables.

    Attributes:
        key: The names that have a label.
        factors: The factors, keyed by display name.
        hides_cuts: Whether the intervals of any binned factor have labels.
        notes: The reasons for labels that the user can remove.
    """

    def __init__(
        self, data: AnalysisData, public_names: Collection[str], names_by_kind: Mapping[Sharing, Sequence[str]]
    ) -> None:
        self.key: list[LabelKeyRow] = []
        self.factors: dict[str, FactorInfo] = {}
        self.hides_cuts = False
        self.notes: list[Note] = []
        self._is_independent = data.spec.is_independent
        self._public_names = {*public_names, *_list_user_names(data)}
        self._named_columns = set(map(normalize_column_name, _list_named_columns(data.spec)))
        self._path_names = data.corpus.path_names
        self._display_names: dict[tuple[Sharing, str], str] = {}
        self._display_levels: dict[tuple[str, str], str] = {}
        for kind in (Sharing.SYSTEM, Sharing.CONDITION):
            names = names_by_kind.get(kind, ())
            display_names = self._assign_labels(kind.name.lower(), names, list(map(self._is_public, names)))
            self._display_names |= {(kind, name): display_name for name, display_name in zip(names, display_names)}
        if data.study:
            shared_names = names_by_kind.get(Sharing.FACTOR, ())
            factors = [
                factor for factor in data.study.factors if factor.name in shared_names or self._is_named(factor.name)
            ]
            self._label_factors(data.study, factors)

    @property
    def hides_any_subgroup(self) -> bool:
        """Whether any factor, level or condition has a label."""
        return any(row.kind != "system" for row in self.key)

    def get_name(self, kind: Sharing, name: str) -> str:
        """Return `name` or its label. A name that is in no shared table has no label, so it may be omitted."""
        if (kind, name) in self._display_names:
            return self._display_names[kind, name]
        is_named_factor = kind is Sharing.FACTOR and self._is_named(name)
        return name if is_named_factor or self._is_public(name) else OMITTED

    def get_level(self, factor_name: str, level: str) -> str:
        return self._display_levels.get((factor_name, level), OMITTED)

    def _is_public(self, name: str) -> bool:
        is_numbered_file = name in self._path_names and not any(map(str.isalpha, name))  # typically a recording's id
        return name in self._public_names or (is_harmless(name) and not is_numbered_file)

    def _is_named(self, column_name: str) -> bool:
        return normalize_column_name(column_name) in self._named_columns

    def _has_known_speakers(self, study: Study) -> bool:
        return self._is_independent or "speaker" in study.table.columns

    def _assign_labels(
        self, kind: str, names: Sequence[str], disclosure_mask: Iterable[bool], factor_name: str | None = None
    ) -> list[str]:
        """Return `names`, with a label that is added to the key for each one that is false in `disclosure_mask`."""
        used_names = set(names)
        display_names = []
        for number, (name, is_disclosed) in enumerate(zip(names, disclosure_mask), 1):
            if is_disclosed:
                display_names.append(name)
                continue
            label = f"({kind} {number})"
            while label in used_names:
                label += "'"
            display_names.append(label)
            self.key.append(LabelKeyRow(kind=kind, factor=factor_name, label=label, name=name))
        return display_names

    def _label_factors(self, study: Study, factors: Sequence[Factor]) -> None:
        main_factors = [factor for factor in factors if not factor.component_names]
        names = [factor.name for factor in main_factors]
        name_mask = [self._is_named(name) or is_harmless(name) for name in names]
        display_factors = {}
        for factor, display_name in zip(main_factors, self._assign_labels("factor", names, name_mask)):
            level_mask = self._find_disclosable_levels(study, factor)
            levels = self._assign_labels("level", factor.levels, level_mask, display_name)
            # The cut points would disclose the limits of an interval that has a label.
            cuts = factor.cuts if level_mask[: factor.ordered_count].all() else ()
            self.hides_cuts |= cuts != factor.cuts
            if self._is_named(factor.name) and not self._has_known_speakers(study) and not level_mask.all():
                self.notes.append(_create_unknown_speakers_note(factor.name))
            display_factors[factor.name] = replace(factor, name=display_name, levels=levels, cuts=cuts)
        for factor in factors:
            if factor.component_names:
                display_factors[factor.name] = cross_factors(
                    *(display_factors[name] for name in factor.component_names)
                )
        original_infos = describe_factors(factors)
        for factor in factors:
            display_factor = display_factors[factor.name]
            self._display_names[Sharing.FACTOR, factor.name] = display_factor.name
            delimited_levels = set()
            for level, display_level in zip(factor.levels, display_factor.levels):
                self._display_levels[factor.name, level] = display_level
                if display_level != level or level in original_infos[factor.name].delimited_levels:
                    delimited_levels.add(display_level)
            self.factors[display_factor.name] = FactorInfo(
                display_factor.name, display_factor.component_names, display_factor.cuts, frozenset(delimited_levels)
            )

    def _find_disclosable_levels(self, study: Study, factor: Factor) -> Mask:
        """Return which levels are allowed by their text, and neither are nor imply a level with few speakers."""
        is_named = self._is_named(factor.name)
        is_allowed = np.array([self._is_public(level) for level in factor.levels])
        if is_named and self._has_known_speakers(study):
            is_allowed |= _find_categories(study, factor) & [level not in self._path_names for level in factor.levels]
        elif not is_named and not is_harmless(factor.name):
            is_allowed &= [not any(map(str.isdigit, level)) for level in factor.levels]  # a number may be an id
        if is_named or is_harmless(factor.name):
            is_allowed[: len(get_interval_levels(factor))] = True
        speaker_counts = _count_by_level(study, factor, "speaker" if "speaker" in study.table.columns else "id")
        is_placeholder = np.isin(factor.levels, (MISSING, CLEAN))
        is_rare = (speaker_counts > 0) & (speaker_counts < MIN_CLUSTERS) & ~is_placeholder
        return np.asarray((is_allowed & ~is_rare & ~find_complementary_levels(factor, is_rare)) | is_placeholder)


def _create_unknown_speakers_note(factor_name: str) -> Note:
    message = (
        t"--no-text labels levels of {factor_name:factor}: the speakers are unknown, so a level could identify one "
        t"person. Give --column speaker=NAME or --speaker-from or, if each utterance has a different speaker, "
        t"--independent."
    )
    return Note("labels-without-speakers", message, "info")


def _list_user_names(data: AnalysisData) -> list[str]:
    """Return the names that the user gave with NAME=PATH or with `--column hyp=NAME`."""
    inputs = [source.input for source in data.corpus.plan.sources]
    input_names = [source_input.name for source_input in inputs if source_input.name]
    return [*input_names, *(name for source_input in inputs for name in source_input.columns.get("hyp", ()))]


def _list_named_columns(spec: AnalysisSpec) -> list[str]:
    """Return the columns that the user named with `--factors` or `--weights`. A term may be one column or two."""
    names = [name for term in spec.factors or () for name in term.candidate_names]
    return [*names, spec.weights.factor] if spec.weights else names


def _find_categories(study: Study, factor: Factor) -> Mask:
    """Return which levels of a factor that the user named are categories, and not names, ids or quotations."""
    table = study.table
    column_name = normalize_column_name(factor.name)
    is_common_factor = column_name in COMMON_FACTORS
    # Without speakers, a level of an unusual factor could be one person's name.
    has_speaker_ids = "speaker" in table.columns and column_name not in ALIASES["prompt"]
    is_category = np.full(len(factor.levels), is_common_factor or has_speaker_ids)
    if "recording" in table.columns and not is_common_factor:
        is_category &= _count_by_level(study, factor, "recording") >= MIN_CLUSTERS
    levels = pl.Series(factor.levels).str.to_lowercase()
    for column in find_present_columns(table, "ref", "hyp", "speaker", "recording", "id"):
        if column in ("ref", "hyp") or not factor.ordered_count:  # a numeric level may equal an id by coincidence
            is_category &= ~levels.is_in(table[column].unique().cast(pl.String).str.to_lowercase().implode()).to_numpy()
    return is_category


def _count_by_level(study: Study, factor: Factor, column: str) -> Ints:
    """Return the number of distinct values of `column` at each level of `factor`."""
    return count_clusters_by_level(factor, Clustering.from_columns("speaker", study.table.select(column)).codes)
