"""Established methods that pifa is compared with. Each returns a p-value for each factor."""

import warnings

import numpy as np
import polars as pl

import pifa
from pifa.designs.label import format_design_label

_L9_ROWS = {(0, 0, 0), (0, 1, 1), (0, 2, 2), (0, 0, 1), (0, 1, 2), (0, 2, 0), (1, 0, 2), (1, 1, 0), (1, 2, 1)}


def _compute_level_codes(values):
    if values.dtype == pl.String:
        return values.rank("dense").to_numpy() - 1
    return np.searchsorted([values.mean() - values.std(), values.mean() + values.std()], values.to_numpy())


def run_classic(table, factors):
    return dict(pifa.analyze(table, factors=factors, method="classic").factors.select("factor", "p").rows())


def run_classic_l9(table, factors):
    """Run the classic method as the paper does: on the nine groups of its orthogonal array only."""
    combinations = zip(*(_compute_level_codes(table[name]).tolist() for name in factors))
    is_in_design = pl.Series([combination in _L9_ROWS for combination in combinations])
    label = format_design_label(dict.fromkeys(factors, ()))
    return run_classic(table.with_columns(design=pl.lit(label), group=pl.when(is_in_design).then(1)), factors)


def run_bootstrap(table, factors, resample_count=1000):
    """Test whether the pooled rates of the first and last level differ, by resampling speakers."""
    speakers = table["speaker"].rank("dense").to_numpy() - 1
    speaker_count = speakers.max() + 1
    probabilities = np.full(speaker_count, 1 / speaker_count)
    resample_weights = np.random.default_rng(0).multinomial(speaker_count, probabilities, resample_count)

    def compute_rates(is_included):
        errors, length = (
            resample_weights @ np.bincount(speakers, table[column].to_numpy() * is_included)
            for column in ("errors", "length")
        )
        return errors / np.where(length > 0, length, np.nan)

    p_values = {}
    for name in factors:
        levels = _compute_level_codes(table[name])
        differences = compute_rates(levels == levels.min()) - compute_rates(levels == levels.max())
        differences = differences[np.isfinite(differences)]
        p_values[name] = 2 * min(np.mean(differences <= 0), np.mean(differences >= 0))
    return p_values


def run_gee(table, factors):
    """Run Wald tests on a Poisson GEE, exchangeable within speakers, with Mancl and DeRouen's covariance."""
    import pandas as pd
    import statsmodels.api as sm

    frame = pd.DataFrame(
        table.filter(pl.col("length") > 0).select("speaker", "errors", "length", *factors).to_dict(as_series=False)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            fit = sm.GEE.from_formula(
                f"errors ~ {' + '.join(factors)}",
                "speaker",
                frame,
                offset=np.log(frame["length"]),
                family=sm.families.Poisson(),
                cov_struct=sm.cov_struct.Exchangeable(),
            ).fit(cov_type="bias_reduced")
            p_values = fit.wald_test_terms(scalar=True).table["pvalue"]
        except ValueError, TypeError:  # the fit diverges on some tables with runaway hypotheses
            return {}
    return {name: p_values[name] for name in factors if np.isfinite(p_values[name])}


REFERENCE_METHODS = {"classic": run_classic, "bootstrap": run_bootstrap, "GEE": run_gee}
