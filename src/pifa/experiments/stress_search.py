"""The impaired clips of a stress test, and the search for each recogniser's failure thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, product
from pathlib import Path

import numpy as np
import polars as pl

from pifa.analysis.compare import adjust_p_values
from pifa.analysis.rates import SystemRates, build_system_rows
from pifa.analysis.thresholds import ConditionOutcome, estimate_interactions, search_threshold
from pifa.audio.conditions import Condition
from pifa.audio.files import SPEECH_SAMPLING_RATE, Clip, encode_wav
from pifa.audio.impairments import Impairment
from pifa.audio.manifest import build_clips, build_failure_notes
from pifa.audio.mixing import ConditionGroup, Mixer
from pifa.errors import ItemError, PifaError
from pifa.fingerprint import compute_fingerprint
from pifa.formatting import format_count
from pifa.io.reading.source import STRESS_MARKER
from pifa.io.tables.columns import find_present_columns
from pifa.io.write import write_bytes
from pifa.notes import Note
from pifa.recognizers.decoder import Decoder
from pifa.schemas import ConditionRow, InteractionRow, LimitRow
from pifa.scoring.counting import score_table
from pifa.scoring.scorer import Scorer
from pifa.study.clusterings import MIN_CLUSTERS, Clusterings
from pifa.study.study import Study

MAX_COMBINED_IMPAIRMENTS = 4
NONSPEECH_CLIP_COUNT = 6
STRESS_COLUMNS = ("id", "audio", "offset", "duration", "audio_channel", "ref", "speaker", "recording", "language")


def split_by_direction(severities: Sequence[Impairment]) -> list[list[Impairment]]:
    """Split `severities` at the neutral value: slower and faster speech, for example, have separate thresholds."""
    neutral = severities[0].NEUTRAL
    below_neutral: list[Impairment] = []
    others: list[Impairment] = []
    for impairment in severities:
        if neutral is not None and impairment.amount < neutral:
            below_neutral.append(impairment)
        else:
            others.append(impairment)
    return [sweep for sweep in (below_neutral, others) if sweep]


def build_condition_row(system: str, impairment: Impairment, clip_count: int) -> ConditionRow:
    return ConditionRow(
        system=system,
        impairment=impairment.name,
        severity=impairment.label,
        described=impairment.phrase,
        clips=clip_count,
    )


@dataclass(frozen=True)
class StressDataset:
    """The clips under each condition, mixed on first use and shared by all recognisers."""

    rows: pl.DataFrame
    clean_condition: Condition
    mixer: Mixer
    scorer: Scorer
    output_directory: Path
    batch_size: int
    _manifests: dict[tuple[Impairment, ...], pl.DataFrame] = field(default_factory=dict)
    _failures: list[pl.DataFrame] = field(default_factory=list)

    @property
    def notes(self) -> list[Note]:
        failures = pl.concat(self._failures).unique("id", maintain_order=True)
        return build_failure_notes(
            failures, t"are left out of the conditions that they failed in, and of the clean rate beside those"
        )

    @property
    def is_independent(self) -> bool:
        return "speaker" not in self.rows.columns or self.rows["speaker"].n_unique() < MIN_CLUSTERS

    def mix_clips(self, impairments: tuple[Impairment, ...]) -> pl.DataFrame:
        """Return the manifest of the clips with `impairments` applied. The result is cached."""
        if impairments not in self._manifests:
            condition = self.clean_condition.add_impairments(impairments)
            group = ConditionGroup(self.rows.with_columns(part=pl.lit("all")), condition, {"condition": str(condition)})
            audio_directory = self.output_directory / "audio" / compute_fingerprint(str(condition), impairments)
            manifest, failures = replace(self.mixer, label=f"Mixing {condition}").mix_groups([group], audio_directory)
            self._failures.append(failures)
            self._manifests[impairments] = manifest.select(find_present_columns(manifest, *STRESS_COLUMNS, "condition"))
        return self._manifests[impairments]

    def write_nonspeech_clips(self) -> list[Clip]:
        """Write 5 s clips of silence, white noise and 100 Hz hum at several levels, unless they exist."""
        times = np.arange(5 * SPEECH_SAMPLING_RATE) / SPEECH_SAMPLING_RATE
        noise = np.random.default_rng(0).standard_normal(len(times))
        hum = np.sin(2 * np.pi * 100 * times)
        signals = [0 * noise, 0.001 * noise, 0.01 * noise, 0.1 * noise, 0.01 * hum, 0.1 * hum + 0.003 * noise]
        paths = [
            self.output_directory / "audio" / "no-speech" / f"{index}.wav" for index in range(NONSPEECH_CLIP_COUNT)
        ]
        for path, signal in zip(paths, signals, strict=True):
            if not path.exists():
                write_bytes(path, encode_wav(signal.astype(np.float32), SPEECH_SAMPLING_RATE))
        return [Clip(str(path.absolute())) for path in paths]

    def build_paired_study(self, tables: Sequence[pl.DataFrame]) -> Study:
        """Return a study with one system per table, restricted to the clips that are in all `tables`."""
        system_tables = [table.with_columns(system=pl.lit(str(index))) for index, table in enumerate(tables)]
        paired_rows = pl.concat(system_tables, how="diagonal_relaxed").filter(pl.len().over("id") == len(tables))
        return Study(paired_rows, [], Clusterings.from_table(paired_rows.drop("audio"), self.is_independent))


class StressRun:
    """The stress test of one recogniser, limited to `budget` decoded clips."""

    def __init__(self, dataset: StressDataset, decoder: Decoder, budget: int) -> None:
        self._dataset = dataset
        self._decoder = decoder
        self._remaining_budget = budget
        self._identity = compute_fingerprint(decoder.transcriber.identity)
        self.scored_tables: dict[tuple[Impairment, ...], pl.DataFrame] = {}
        self.limit_rows: list[LimitRow] = []
        self.condition_rows: list[ConditionRow] = []
        self.interaction_rows: list[InteractionRow] = []
        self.notes: list[Note] = []
        self._failures: list[tuple[str, str]] = []

    def search_thresholds(self, sweeps: Sequence[Sequence[Impairment]], together: bool) -> None:
        """Score the clean clips and search each sweep for its failure threshold, storing the rows and notes.

        Args:
            sweeps: For each impairment and direction, its severities, mildest first.
            together: Also estimate the interactions between the impairments that have a threshold.
        """
        name = self._decoder.name
        clean_table = self._score_condition(())
        assert clean_table is not None
        if len(self._failures) == clean_table.height:
            _, first_error = self._failures[0]
            raise PifaError(f"{name} failed on every clean clip. The first error: {first_error}.")
        nonspeech_results = self._transcribe_clips(self._dataset.write_nonspeech_clips(), "no speech")
        token_counts = self._dataset.scorer.count_tokens(_to_hypotheses(nonspeech_results))
        self.system_row = replace(build_system_rows(self._dataset.build_paired_study([clean_table]))[0], system=name)
        self.system_row.nonspeech_rate = int((token_counts > 0).sum()) / len(token_counts)
        boundary_impairments = [impairment for sweep in sweeps if (impairment := self._search_sweep(sweep))]
        adjust_p_values(self.condition_rows)
        if (self.system_row.rate or 0) >= 0.5:
            for row in self.limit_rows:
                row.holds = None
            message = t"{name:system} gets half of the clean speech wrong, so its errors have little room to double."
            self.notes.append(Note("broken-when-clean", message))
        if together:
            self._test_combinations(boundary_impairments[:MAX_COMBINED_IMPAIRMENTS])
        failures = pl.DataFrame(self._failures, ["id", "cause"], orient="row")
        self.notes += build_failure_notes(failures, t"count as empty output of {name:system}")
        if self._remaining_budget < self._dataset.rows.height:
            self.notes.append(Note("budget-spent", t"{name:system} used up the budget. More would narrow its limits."))

    def _transcribe_clips(self, clips: Sequence[Clip], label: str) -> list[str | ItemError]:
        self._remaining_budget -= len(clips)
        results, _ = self._decoder.decode_clips(
            clips,
            self._dataset.output_directory / STRESS_MARKER,
            self._dataset.mixer.workers,
            self._dataset.batch_size,
            f"{self._decoder.name}, {label}",
            self._identity,
        )
        return results

    def _score_condition(self, impairments: tuple[Impairment, ...]) -> pl.DataFrame | None:
        """Return the scored clips under `impairments`, or None if the remaining budget is too small to decode them."""
        if impairments not in self.scored_tables and self._remaining_budget >= self._dataset.rows.height:
            table = self._dataset.mix_clips(impairments)
            results = self._transcribe_clips(build_clips(table), table["condition"][0])
            self._failures += [
                (clip_id, str(result)) for clip_id, result in zip(table["id"], results) if not isinstance(result, str)
            ]
            table = table.with_columns(system=pl.lit(self._decoder.name), hyp=_to_hypotheses(results))
            self.scored_tables[impairments] = score_table(table, self._dataset.scorer)
        return self.scored_tables.get(impairments)

    def _search_sweep(self, severities: Sequence[Impairment]) -> Impairment | None:
        """Search `severities` for the failure threshold, and store the limit row and the condition rows.

        Return the severity before the first that fails (the mildest, if that one fails), or None if none fails.
        """
        rows_by_index: dict[int, ConditionRow] = {}

        def evaluate_severity(index: int) -> ConditionOutcome | None:
            table = self._score_condition((severities[index],))
            if table is None:
                return None
            outcome = ConditionOutcome.from_rates(
                SystemRates(self._dataset.build_paired_study([table, self.scored_tables[()]]))
            )
            row = build_condition_row(self._decoder.name, severities[index], table.height)
            row.rate = outcome.rate
            row.p = outcome.increase.p if outcome.increase else None
            row.ratio, row.low, row.high = outcome.ratio or (None, None, None)
            rows_by_index[index] = row
            return outcome

        if len({impairment.severity_scale for impairment in severities}) == 1:
            ordered_severities = list(severities)
            threshold = search_threshold(len(severities), evaluate_severity)
        else:  # Bisection needs an order, so evaluate every severity and order them by error rate.
            outcomes = [evaluate_severity(index) for index in range(len(severities))]
            order = sorted(rows_by_index, key=lambda index: rows_by_index[index].rate or 0)
            ordered_severities = [severities[index] for index in order]
            threshold = search_threshold(len(order), lambda rank: outcomes[order[rank]])
        last_pass, first_failure, first_significant_failure = (
            None if rank is None else ordered_severities[rank]
            for rank in (threshold.last_conclusive_pass, threshold.first_failure, threshold.first_conclusive_failure)
        )
        row = LimitRow(system=self._decoder.name, impairment=severities[0].name, tried=len(rows_by_index))
        row.holds = last_pass.phrase if last_pass else None
        row.breaks = first_failure.phrase if first_failure else None
        row.breaks_at = first_failure.numeric_severity if first_failure else None
        if row.breaks_at is not None:
            bounds = [bound.numeric_severity if bound else None for bound in (last_pass, first_significant_failure)]
            row.low, row.high = bounds if _is_increasing(type(severities[0]), row.breaks_at) else reversed(bounds)
        self.limit_rows.append(row)
        self.condition_rows += [rows_by_index[index] for index in sorted(rows_by_index)]
        return None if threshold.first_failure is None else ordered_severities[max(0, threshold.first_failure - 1)]

    def _test_combinations(self, impairments: Sequence[Impairment]) -> None:
        """Estimate the pairwise interactions of `impairments` from a two-level full factorial design."""
        name = self._decoder.name
        design = list(product((0, 1), repeat=len(impairments)))
        optional_tables = [self._score_condition(tuple(compress(impairments, mask))) for mask in design]
        tables = [table for table in optional_tables if table is not None]
        if len(impairments) < 2 or len(tables) < len(design):
            reason = (
                f"{format_count(len(impairments), 'impairment')} broke it"
                if len(impairments) < 2
                else "the budget ran out"
            )
            self.notes.append(Note("not-together", t"Nothing was tried together for {name:system}: {reason:public}."))
            return
        estimates = estimate_interactions(SystemRates(self._dataset.build_paired_study(tables)), design)
        for (first, second), estimate in estimates.items():
            row = InteractionRow(system=name, first=impairments[first].phrase, second=impairments[second].phrase)
            if estimate:
                row.extra = estimate.value
                row.p = estimate.p
                row.low, row.high = estimate.value - estimate.half_width, estimate.value + estimate.half_width
            self.interaction_rows.append(row)
        adjust_p_values(self.interaction_rows)


def _to_hypotheses(results: Sequence[str | ItemError]) -> pl.Series:
    """Return the transcripts in `results`, with an empty string for each error."""
    return pl.Series([result if isinstance(result, str) else "" for result in results])


def _is_increasing(impairment_class: type[Impairment], threshold: float) -> bool:
    """Return whether larger values of the impairment are more severe around `threshold`."""
    if impairment_class.NEUTRAL is not None:
        return threshold > impairment_class.NEUTRAL
    mildest = impairment_class(impairment_class.LADDER[0]).numeric_severity or 0
    strongest = impairment_class(impairment_class.LADDER[-1]).numeric_severity or 0
    return strongest > mildest
