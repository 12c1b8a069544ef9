"""Prediction of the error rates of a blend of training conditions from those of its components (pifa's own model).

A blend's rate is a soft minimum of its components' rates, (sum of share * rate^-sharpness)^(-1/sharpness), since a
small share of matched data gives most of its gain. That is multiplied by exp(-synergy * diversity), since components
can interact positively or negatively. Measured blends update wide priors on both parameters and on the residual scale.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pifa.stats import ALPHA, Floats

_PRIOR_SHARPNESS = 5.0
_PRIOR_LOG_SHARPNESS_SD = 0.9
_PRIOR_SYNERGY_SD = 0.2
_PRIOR_RESIDUAL_SD = 0.2  # of the log rate
_PRIOR_RESIDUAL_DF = 1.0  # the weight of _PRIOR_RESIDUAL_SD, in measured cells
_SHARE_STEP = 0.05
_DRAW_COUNT = 4000


def _compute_log_rates(component_rates: Floats, shares: Floats, sharpness: Floats, synergy: Floats) -> Floats:
    """Return log rates as (grid point, blend, column).

    `component_rates` is (component, column), and `shares` is (blend, component).
    """
    min_log_rates = np.log(component_rates.min(axis=0))
    exponent = sharpness[:, None, None]
    relative_powers = np.exp(np.maximum(-exponent * (np.log(component_rates) - min_log_rates), -700))
    soft_minimum = min_log_rates - np.log(shares @ relative_powers) / exponent
    diversity = 1 - np.sum(shares**2, axis=1, keepdims=True)
    return np.asarray(soft_minimum - synergy[:, None, None] * diversity)


@dataclass(frozen=True)
class BlendModel:
    """A grid over `sharpness` and `synergy`, with the `posterior` probability and `residual_sd` of each point."""

    component_rates: Floats
    sharpness: Floats
    synergy: Floats
    posterior: Floats
    residual_sd: Floats
    df: float

    @classmethod
    def fit(cls, component_rates: Floats, shares: Floats, blend_rates: Floats) -> BlendModel:
        """Compute the posterior given the measured blends.

        Args:
            component_rates: The rate of each unblended condition, as (component, column).
            shares: The composition of each measured blend, as (blend, component). It may have no rows.
            blend_rates: The rates of those blends, as (blend, column).
        """
        grid = np.meshgrid(np.linspace(-3, 3, 31), np.linspace(-3, 3, 41))
        sharpness_z, synergy_z = (axis.ravel() for axis in grid)
        sharpness = _PRIOR_SHARPNESS * np.exp(_PRIOR_LOG_SHARPNESS_SD * sharpness_z)
        synergy = _PRIOR_SYNERGY_SD * synergy_z
        residuals = _compute_log_rates(component_rates, shares, sharpness, synergy) - np.log(blend_rates)
        sum_of_squares = np.sum(residuals**2, axis=(1, 2)) + _PRIOR_RESIDUAL_DF * _PRIOR_RESIDUAL_SD**2
        df = blend_rates.size + _PRIOR_RESIDUAL_DF
        log_posterior = -(sharpness_z**2 + synergy_z**2) / 2
        if blend_rates.size:
            log_posterior -= df / 2 * np.log(sum_of_squares)
        posterior = special.softmax(log_posterior)
        is_retained = posterior > 1e-5
        return cls(
            component_rates=component_rates,
            sharpness=sharpness[is_retained],
            synergy=synergy[is_retained],
            posterior=posterior[is_retained] / posterior[is_retained].sum(),
            residual_sd=np.sqrt(sum_of_squares / df)[is_retained],
            df=df,
        )

    def predict(self, shares: Floats) -> Floats:
        log_rates = _compute_log_rates(self.component_rates, shares, self.sharpness, self.synergy)
        return np.exp(np.tensordot(self.posterior, log_rates, 1))

    def compute_prediction_interval(
        self, shares: Floats, summarize: Callable[[Floats], Floats], rng: np.random.Generator
    ) -> Floats:
        """Return the 95% prediction interval of `summarize(rates)` for the single blend `shares`.

        Half of the residual variance is common to all columns.
        """
        indices = rng.choice(len(self.posterior), _DRAW_COUNT, p=self.posterior)
        log_rates = _compute_log_rates(
            self.component_rates, shares[None], self.sharpness[indices], self.synergy[indices]
        )[:, 0]
        residuals = (rng.normal(size=log_rates.shape) + rng.normal(size=(_DRAW_COUNT, 1))) / np.sqrt(2)
        scale = self.residual_sd[indices] / np.sqrt(rng.chisquare(self.df + 4, _DRAW_COUNT) / (self.df + 4))
        summaries = summarize(np.exp(log_rates + residuals * scale[:, None]))
        return np.asarray(np.quantile(summaries, [ALPHA / 2, 1 - ALPHA / 2]))

    def optimize_shares(self, summarize: Callable[[Floats], Floats]) -> Floats:
        """Return the shares, in steps of 5%, that minimise `summarize(rates)`, by local search from each component."""
        identity = np.eye(len(self.component_rates))
        steps = (identity[:, None] - identity).reshape(-1, len(identity)) * _SHARE_STEP

        def compute_cost(shares: Floats) -> Floats:
            rates = self.predict(shares)
            # The small 8-norm term keeps the search from stalling where `summarize` is a maximum and two columns tie.
            return np.asarray(summarize(rates) + 0.01 * np.mean(rates**8, axis=-1) ** (1 / 8))

        local_minima = []
        for shares in identity:
            while True:
                candidates = np.vstack([shares, shares + steps]).round(2)
                candidates = candidates[(candidates >= 0).all(axis=1)]
                costs = compute_cost(candidates)
                if costs.min() > costs[0] * (1 - 1e-9):
                    break
                shares = candidates[costs.argmin()]
            local_minima.append(shares)
        best_index = int(compute_cost(np.array(local_minima)).argmin())
        return np.asarray(local_minima[best_index] + 0.0)  # adding 0.0 converts -0.0 to 0.0
