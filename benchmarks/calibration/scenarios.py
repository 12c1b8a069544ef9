"""Simulated test sets with known true effects."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import norm

FACTORS = ["accent", "snr", "rate"]


@dataclass(frozen=True)
class Scenario:
    """A test set with the factors `FACTORS`. Effects are on the log of the error rate."""

    speaker_count: int
    utterances_per_speaker: int
    speaker_sd: float = 0.4
    accent_effect: float = 0
    rate_effect: float = 0
    rate_quadratic_effect: float = 0
    snr_effect: float = -0.35
    has_uneven_sizes: bool = False
    accent_snr_shift: float = 0
    runaway_probability: float = 0
    accented_speaker_count: int | None = None
    accent_count: int = 2

    def draw(self, rng):
        """Return a scored table. Its column `expected` is the errors' expectation over speakers and utterances."""
        utterance_counts = np.full(self.speaker_count, self.utterances_per_speaker)
        if self.has_uneven_sizes:
            sizes = self.utterances_per_speaker * rng.lognormal(-0.5, 1, self.speaker_count)
            utterance_counts = np.maximum(1, np.round(sizes)).astype(int)
        speaker = np.repeat(np.arange(self.speaker_count), utterance_counts)
        row_count = len(speaker)
        if self.accent_count == 2:
            accent = (speaker < (self.accented_speaker_count or round(self.speaker_count / 3))).astype(int)
            accent_effect = self.accent_effect * accent
        else:
            accent = speaker % self.accent_count
            levels = np.arange(self.accent_count)
            accent_effect = (self.accent_effect * (levels - levels.mean()) / levels.std())[accent]

        def draw_covariate(between_sd, within_sd):
            return rng.normal(0, between_sd, self.speaker_count)[speaker] + rng.normal(0, within_sd, row_count)

        snr = draw_covariate(0.6, 0.8) + self.accent_snr_shift * accent
        rate = draw_covariate(0.7, 0.7)
        length = 4 + rng.negative_binomial(4, 0.22, row_count)
        effect = accent_effect + self.snr_effect * snr + self.rate_effect * rate + self.rate_quadratic_effect * rate**2
        mean = length * 0.15 * np.exp(effect)
        multiplier = rng.lognormal(0, self.speaker_sd, self.speaker_count)[speaker] * rng.gamma(3, 1 / 3, row_count)
        errors = rng.poisson(mean * multiplier)
        is_runaway = rng.random(row_count) < self.runaway_probability
        errors += np.where(is_runaway, rng.integers(20, 201, row_count), 0)
        return pl.DataFrame(
            {
                "speaker": speaker,
                "accent": [f"accent{code}" for code in accent],
                "snr": snr,
                "rate": rate,
                "length": length,
                "errors": errors,
                "expected": mean * np.exp(self.speaker_sd**2 / 2) + self.runaway_probability * 110,
            }
        )


NULL_SCENARIOS = {
    "N1": Scenario(30, 40),
    "N2": Scenario(20, 10),
    "N3": Scenario(9, 60),
    "N4": Scenario(40, 30, has_uneven_sizes=True),
    "N5": Scenario(100, 30, speaker_sd=0.15, accent_snr_shift=-1),
    "N6": Scenario(40, 30, runaway_probability=0.005),
    "N7": Scenario(40, 30, accented_speaker_count=4),
}
POWER_SCENARIOS = {
    "P1": Scenario(40, 30, accent_effect=0.3, rate_effect=0.12),
    "P2": Scenario(48, 30, accent_effect=0.5, accent_count=12),
    "P3": Scenario(8, 60, rate_effect=0.35),
    "P4": Scenario(40, 30, rate_quadratic_effect=0.15),
}


def add_random_label(table, rng, level_count=3, cluster_column="speaker"):
    """Add a column `label` with no effect: a balanced random assignment of the values of `cluster_column`."""
    clusters = table[cluster_column].unique().sort()
    labels = [f"label{index % level_count}" for index in rng.permutation(len(clusters))]
    return table.with_columns(label=pl.col(cluster_column).replace_strict(clusters, labels))


@dataclass(frozen=True)
class ClusteredScenario:
    """Speakers who share sentences or calls: `role` is "prompt" or "call". Effects are on a word's error logit."""

    role: str
    effect: float = 0
    speaker_by_system_sd: float = 0

    def draw(self, rng, system_sd=None):
        """Return one system, or two that are equal on average with a cluster-by-system interaction of `system_sd`."""
        if self.role == "prompt":
            speaker = np.repeat(np.arange(60), 30)
            cluster = np.tile(np.arange(30), 60)
            length = 4 + rng.negative_binomial(4, 0.22, len(cluster))[cluster]
        else:
            speaker = np.repeat(np.arange(150), 10)
            cluster = speaker // 5
            length = 4 + rng.negative_binomial(4, 0.22, len(cluster))
        logit = -1.9 + self.effect * (cluster % 2) + rng.normal(0, 0.5, 30)[cluster] + rng.normal(0, 0.4, 150)[speaker]
        table = pl.DataFrame({"speaker": speaker, self.role: cluster, "length": length}).with_row_index("id")
        table = table.with_columns(label=pl.format("label{}", pl.col(self.role) % 2))

        def draw_system(name, sd):
            cluster_effect = rng.normal(0, sd, 30)[cluster]
            speaker_effect = rng.normal(0, self.speaker_by_system_sd, 150)[speaker]
            errors = rng.binomial(length, expit(logit + cluster_effect + speaker_effect))
            return table.with_columns(system=pl.lit(name), errors=errors)

        if system_sd is None:
            return draw_system("old", 0)
        return pl.concat([draw_system("old", system_sd), draw_system("new", system_sd)])

    @property
    def true_rate(self):
        return float(expit(-1.9 + np.hypot(0.5, 0.4) * norm.ppf(np.arange(0.5, 1000) / 1000)).mean())


def draw_young_speakers(rng, error_ratio=2):
    """Draw scenario P5: speakers under the age of 8 have `error_ratio` times the errors."""
    table = Scenario(120, 2, snr_effect=0).draw(rng)
    speaker = table["speaker"].to_numpy()
    age = rng.permutation(np.arange(120) % 40 + 6)[speaker]
    multiplier = rng.lognormal(0, 0.4, 120)[speaker] * rng.gamma(3, 1 / 3, 240)
    errors = rng.poisson(0.15 * table["length"].to_numpy() * multiplier * np.where(age < 8, error_ratio, 1))
    band = np.select([age < 8, age < 26], ["young", "middle"], "old")
    return table.select("speaker", "length", age=age, band=pl.Series(band), errors=errors)


def draw_conditions(rng, error_ratio=2, clips_per_speaker=3):
    """Draw scenario P6: the clips of 12 speakers under nine conditions. One has `error_ratio` times the errors."""
    clip_count = 12 * clips_per_speaker
    clip, condition = (axis.ravel() for axis in np.indices((clip_count, 9)))
    speaker = clip // clips_per_speaker
    length = (4 + rng.negative_binomial(4, 0.22, clip_count))[clip]
    multiplier = rng.lognormal(0, 0.4, 12)[speaker] * rng.gamma(3, 1 / 3, clip_count)[clip]
    errors = rng.poisson(0.15 * length * multiplier * np.where(condition == 1, error_ratio, 1))
    names = pl.Series([f"condition{code}" for code in condition])
    return pl.DataFrame({"clip": clip, "speaker": speaker, "condition": names, "length": length, "errors": errors})


def draw_system_pair(scenario, rng, error_ratio=1):
    """Return `old`, and `new` with `error_ratio` times its expected errors, with a speaker-by-system interaction."""
    table = scenario.draw(rng).with_row_index("id")
    speaker = table["speaker"].to_numpy()

    def draw_speaker_multiplier(sd):
        return rng.lognormal(0, sd, scenario.speaker_count)[speaker]

    common_mean = table["expected"].to_numpy() * draw_speaker_multiplier(0.4) * rng.gamma(3, 1 / 3, table.height)
    return pl.concat(
        table.with_columns(system=pl.lit(name), errors=rng.poisson(ratio * common_mean * draw_speaker_multiplier(0.25)))
        for name, ratio in (("old", 1), ("new", error_ratio))
    )


def draw_grid(rng, speaker_count=12, condition_count=3, run_count=3, run_sd=0.15, mismatch=0):
    """Return train x test results. Speakers and runs have random effects, overall and by condition."""
    shape = (condition_count, run_count, condition_count, speaker_count, 10)
    train, run, test, speaker, utterance = np.indices(shape)
    length = 4 + rng.negative_binomial(4, 0.22, shape[3:])[speaker, utterance]
    log_rate = mismatch * (train != test) + rng.normal(0, 0.4, speaker_count)[speaker]
    interaction_shape = (condition_count, speaker_count)
    speaker_by_test = rng.normal(0, 0.2, interaction_shape)[test, speaker]
    speaker_by_train = rng.normal(0, 0.1, interaction_shape)[train, speaker]
    log_rate += speaker_by_test + speaker_by_train
    log_rate += rng.normal(0, run_sd, shape[:2])[train, run] + rng.normal(0, run_sd / 2, shape[:3])[train, run, test]
    errors = rng.poisson(0.15 * length * np.exp(log_rate) * rng.gamma(3, 1 / 3, shape[3:])[speaker, utterance])
    columns = {"train": train, "run": run, "test": test, "speaker": speaker, "id": 10 * speaker + utterance}
    columns |= {"length": length, "errors": errors}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})
