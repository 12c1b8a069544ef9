"""Simulated test sets in which both the design and the errors are random."""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

STRUCTURES = ("speakers only", "calls", "speakers in several calls", "shared sentences", "calls and shared sentences")
MAX_ROW_COUNT = 2500
RUNAWAY_ERROR_RANGE = (20, 201)


@dataclass(frozen=True)
class Design:
    """The parameters of a simulated test set.

    Attributes:
        variation: Where the factor varies: within no speaker or call, within a few, or within all.
        interaction_sd: The standard deviation of a speaker's interaction with a level or system.
        cluster_interaction_sd: The same for a call or sentence.
    """

    speaker_count: int
    utterances_per_speaker: float
    size_sd: float
    structure: str
    variation: str
    level_count: int
    rate: float
    speaker_sd: float
    call_sd: float
    sentence_sd: float
    interaction_sd: float
    cluster_interaction_sd: float
    has_outlying_speakers: bool
    runaway_probability: float
    has_covariate: bool
    is_size_confounded: bool

    @classmethod
    def draw(cls, rng):
        structure = STRUCTURES[rng.integers(len(STRUCTURES))]
        has_calls = "calls" in structure
        has_sentences = "sentences" in structure
        variations = ["none", "few speakers", "all speakers"]
        if has_calls:
            variations += ["no calls", "few calls"]
        if has_sentences:
            variations.append("sentences")
        speaker_count = round(np.exp(rng.uniform(np.log(12 if has_calls else 6), np.log(200))))
        utterance_count = np.exp(rng.uniform(np.log(5), np.log(60)))
        # call_sd and sentence_sd are drawn even where they become 0, so every structure uses the same random stream.
        return cls(
            speaker_count=speaker_count,
            utterances_per_speaker=min(utterance_count, MAX_ROW_COUNT / speaker_count),
            size_sd=float(rng.choice([0, 0.5, 1])),
            structure=structure,
            variation=variations[rng.integers(len(variations))],
            level_count=int(rng.choice([2, 2, 3, 4, 5, 6, 8, 12])),
            rate=float(np.exp(rng.uniform(np.log(0.04), np.log(0.3)))),
            speaker_sd=rng.uniform(0.15, 0.8),
            call_sd=rng.uniform(0.1, 0.4) * has_calls,
            sentence_sd=rng.uniform(0.2, 0.6) * has_sentences,
            interaction_sd=float(rng.choice([0, 0.1, 0.3])),
            cluster_interaction_sd=float(rng.choice([0, 0.1, 0.3])),
            has_outlying_speakers=bool(rng.random() < 0.2),
            runaway_probability=0.005 if rng.random() < 0.2 else 0.0,
            has_covariate=bool(rng.random() < 0.25),
            is_size_confounded=bool(rng.random() < 0.15),
        )

    def list_families(self, level_count=None):
        """Return the families that this design belongs to: one for each of its properties."""
        speaker_range = ("6 to 14", "15 to 49", "50 to 200")[bisect([15, 50], self.speaker_count)]
        families = [
            f"{speaker_range} speakers",
            {0: "equal sizes", 0.5: "uneven sizes", 1: "very uneven sizes"}[self.size_sd],
            self.structure,
            "speaker sd over 0.6" if self.speaker_sd > 0.6 else "speaker sd up to 0.6",
            f"interaction sd {self.interaction_sd:g}",
        ]
        if level_count:
            families += [
                ("2 levels", "3 to 5 levels", "6 to 12 levels")[bisect([3, 6], level_count)],
                f"{self.structure}, varies in {self.variation}",
                f"{speaker_range} speakers, varies in {self.variation}",
            ]
        properties = {
            "outlying speakers": self.has_outlying_speakers,
            "runaways": self.runaway_probability,
            "a confounded covariate": self.has_covariate and level_count,
            "size follows level": self.is_size_confounded and level_count,
        }
        return families + [name for name, is_present in properties.items() if is_present]


class Sample:
    """The rows of one design, from which errors can be drawn many times."""

    def __init__(self, design, rng):
        self.design = design
        self.rng = rng
        speaker_count = design.speaker_count
        structure = design.structure
        call_size = max(min(rng.choice([2, 2, 3, 5]), speaker_count // 6), 1)
        self.primary_call = np.minimum(np.arange(speaker_count) // call_size, speaker_count // call_size - 1)
        self.sentence_count = int(rng.integers(20, 150))
        self.level_count, self.speaker_level = self._assign_speaker_levels()
        sizes = design.utterances_per_speaker * draw_lognormal(rng, design.size_sd, speaker_count)
        if design.is_size_confounded:
            sizes = sizes * np.where(self.speaker_level % 2, 0.4, 1.6)
        sizes = np.maximum(np.round(sizes), 1).astype(int)
        self.speaker = np.repeat(np.arange(speaker_count), sizes)
        self.call = self.primary_call[self.speaker]
        if structure == "speakers in several calls":
            has_second_call = rng.random(speaker_count) < rng.choice([0.1, 0.9])
            is_in_second_call = has_second_call[self.speaker] & (rng.random(self.row_count) < 0.5)
            second_call = rng.integers(self.call.max() + 1, size=speaker_count)
            self.call = np.where(is_in_second_call, second_call[self.speaker], self.call)
        self.sentence = np.arange(self.row_count)
        if "sentences" in structure:
            orders = [np.resize(rng.permutation(self.sentence_count), size) for size in sizes]
            self.sentence = np.concatenate(orders)
        self.length = (4 + rng.negative_binomial(4, 0.22, self.sentence.max() + 1))[self.sentence]
        self.level = self._assign_row_levels()
        noise = rng.normal(0, 0.6, speaker_count)[self.speaker] + rng.normal(0, 0.8, self.row_count)
        self.covariate = noise + 0.7 * (self.level % 2) if design.has_covariate else np.zeros(self.row_count)

    @property
    def row_count(self):
        return len(self.speaker)

    def _assign_levels(self, unit_count):
        """Return the level count and each unit's level: three units per level, and the others in uneven shares."""
        level_count = min(self.design.level_count, unit_count // 3)
        shares = self.rng.dirichlet(np.full(level_count, self.rng.choice([1, 20])))
        remaining_levels = self.rng.choice(level_count, unit_count - 3 * level_count, p=shares)
        return level_count, self.rng.permutation(np.append(np.repeat(np.arange(level_count), 3), remaining_levels))

    def _assign_speaker_levels(self):
        if self.design.variation not in ("no calls", "few calls"):
            return self._assign_levels(self.design.speaker_count)
        level_count, call_level = self._assign_levels(self.primary_call.max() + 1)
        levels = call_level[self.primary_call]
        if self.design.variation == "few calls":
            for call in self.rng.choice(len(call_level), self.rng.integers(1, 4), replace=False):
                levels[np.flatnonzero(self.primary_call == call)[0]] += self.rng.integers(1, level_count)
        return level_count, levels % level_count

    def _assign_row_levels(self):
        rng = self.rng
        variation = self.design.variation
        levels = self.speaker_level[self.speaker]
        if variation == "few speakers":
            is_mixed = np.isin(self.speaker, rng.choice(self.design.speaker_count, rng.integers(1, 5), replace=False))
            shift = rng.integers(1, self.level_count, self.design.speaker_count)[self.speaker]
            return (levels + shift * (is_mixed & (rng.random(self.row_count) < 0.5))) % self.level_count
        if variation == "all speakers":
            self.level_count = max(2, min(self.design.level_count, self.row_count // 25))
            return rng.choice(self.level_count, self.row_count, p=rng.dirichlet(np.full(self.level_count, 10)))
        if variation == "sentences":
            self.level_count, sentence_level = self._assign_levels(self.sentence_count)
            return sentence_level[self.sentence]
        return levels

    @cached_property
    def clusterings(self):
        structure = self.design.structure
        clusterings = {"speaker": self.speaker}
        if "calls" in structure:
            clusterings["call"] = self.call
        if "sentences" in structure:
            clusterings["prompt"] = self.sentence
        return clusterings

    def draw_difficulty(self):
        """Return each row's multiplier of the error rate, with mean 1."""
        design = self.design
        rng = self.rng
        speaker = draw_lognormal(rng, design.speaker_sd, design.speaker_count)
        if design.has_outlying_speakers:
            speaker *= np.where(rng.random(design.speaker_count) < 0.08, 4, 1) / 1.24
        call = draw_lognormal(rng, design.call_sd, self.call.max() + 1)
        sentence = draw_lognormal(rng, design.sentence_sd, self.sentence.max() + 1)
        return speaker[self.speaker] * call[self.call] * sentence[self.sentence] * rng.gamma(3, 1 / 3, self.row_count)

    def draw_interaction(self, columns, scale=1):
        """Return a multiplier with mean 1 for each speaker, call and sentence in each column."""
        multiplier = np.ones(self.row_count)
        for role, clusters in self.clusterings.items():
            sd = self.design.interaction_sd if role == "speaker" else self.design.cluster_interaction_sd
            cell_multipliers = draw_lognormal(self.rng, scale * sd, (clusters.max() + 1, columns.max() + 1))
            multiplier *= cell_multipliers[clusters, columns]
        return multiplier

    def compute_interaction_variance(self):
        """Return the variance that the interactions give a pooled log rate."""
        variance = 0
        for role, clusters in self.clusterings.items():
            sd = self.design.interaction_sd if role == "speaker" else self.design.cluster_interaction_sd
            variance += sd**2 * np.sum((np.bincount(clusters, self.length) / self.length.sum()) ** 2)
        return variance

    def draw_table(self, multiplier):
        """Return a scored table whose expected errors are the design's rate times `multiplier`, plus any runaways."""
        rng = self.rng
        is_runaway = rng.random(self.row_count) < self.design.runaway_probability
        runaway_errors = np.where(is_runaway, rng.integers(*RUNAWAY_ERROR_RANGE, self.row_count), 0)
        errors = rng.poisson(self.design.rate * self.length * multiplier) + runaway_errors
        columns = self.clusterings | {"label": np.char.add("level", self.level.astype(str)), "snr": self.covariate}
        return pl.DataFrame(columns | {"length": self.length, "errors": errors}).with_row_index("id")

    @property
    def runaway_rate(self):
        return self.design.runaway_probability * (sum(RUNAWAY_ERROR_RANGE) - 1) / 2 / self.length.mean()

    def draw_level_effects(self):
        """Return log effects for which an efficient test has about 50% power."""
        design = self.design
        rng = self.rng
        unit = self.speaker
        variance = design.speaker_sd**2 + design.interaction_sd**2
        if design.variation == "all speakers":
            variance = self.compute_interaction_variance() * design.speaker_count
        elif design.variation == "sentences":
            unit = self.sentence
            variance = design.sentence_sd**2
        elif design.variation in ("no calls", "few calls"):
            unit = self.call
            variance = design.call_sd**2 + variance * (self.call.max() + 1) / design.speaker_count
        precision = np.empty(self.level_count)
        for level in range(self.level_count):
            sizes = np.bincount(unit, self.length * (self.level == level))
            sizes = sizes[sizes > 0]
            precision[level] = np.sum(1 / (variance + (1 / design.rate + 9) / sizes)) + 1e-3
        effects = rng.normal(size=self.level_count)
        effects -= precision @ effects / precision.sum()
        effects *= np.sqrt((5 + 0.9 * self.level_count) / (precision @ effects**2))
        return np.clip(effects, -1.5, 1.5)


def draw_lognormal(rng, sd, shape):
    """Return lognormal values with mean 1 and log standard deviation `sd`."""
    return rng.lognormal(-(sd**2) / 2, sd, shape)
