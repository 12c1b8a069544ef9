"""Diagonal-covariance Gaussian mixtures, one for each HMM state."""

from dataclasses import dataclass

import numpy as np

from pifa.stats import Floats, Ints

_PRIOR_FRAME_COUNT = 10  # the weight of the state's pooled variance in each component's variance
_VARIANCE_FLOOR = 0.02  # features have unit variance
_EM_ITERATIONS = 2


@dataclass(frozen=True)
class GaussianMixtures:
    """The mixture parameters of all states. The field names are the array names in stored models."""

    log_weights: Floats  # (components, states)
    means: Floats  # (components, states, features)
    variances: Floats  # (components, states, features)

    @classmethod
    def create_flat_start(cls, state_count: int, feature_count: int) -> GaussianMixtures:
        """Return one standard normal component for each state."""
        shape = (1, state_count, feature_count)
        return cls(np.zeros((1, state_count)), np.zeros(shape), np.ones(shape))

    def _compute_log_densities(self, frames: Floats, states: Ints) -> Floats:
        """Return the (components, frames, states) weighted log densities, up to an additive constant."""
        means, variances = self.means[:, states], self.variances[:, states]
        intercepts = self.log_weights[:, states] - np.sum(np.log(variances) + means**2 / variances, axis=2) / 2
        coefficients = np.concatenate([means / variances, -0.5 / variances], axis=2)
        return np.asarray(np.hstack([frames, frames**2]) @ coefficients.transpose(0, 2, 1) + intercepts[:, None])

    def compute_log_likelihoods(self, frames: Floats, states: Ints) -> Floats:
        """Return the (frames, states) maximum over components, which approximates their sum and is far faster."""
        return np.asarray(self._compute_log_densities(frames, states).max(axis=0))

    def split_components(self, rng: np.random.Generator) -> GaussianMixtures:
        """Return a copy in which each state's component with the largest weight is split in two."""
        largest_index = self.log_weights.argmax(axis=0), np.arange(self.log_weights.shape[1])
        log_weights, means, variances = (
            np.concatenate([array, array[largest_index][None]]) for array in vars(self).values()
        )
        perturbation = 0.2 * np.sqrt(variances[-1]) * rng.choice([-1, 1], variances[-1].shape)
        for index, sign in ((largest_index, 1), (-1, -1)):
            log_weights[index] -= np.log(2)
            means[index] += sign * perturbation
        return GaussianMixtures(log_weights, means, variances)

    def reestimate_parameters(self, frames: Floats, states: Ints) -> GaussianMixtures:
        """Return a copy updated by expectation-maximisation. `states` has the aligned state of each of `frames`."""
        updated = GaussianMixtures(*(array.copy() for array in vars(self).values()))
        for state in np.unique(states):
            state_frames = frames[states == state]
            frame_count = len(state_frames)
            pooled_scatter = state_frames.var(axis=0) * frame_count
            pooled_variance = (pooled_scatter + _PRIOR_FRAME_COUNT) / (frame_count + _PRIOR_FRAME_COUNT)
            for _ in range(_EM_ITERATIONS):
                log_densities = updated._compute_log_densities(state_frames, np.array([state]))[:, :, 0]
                responsibilities = np.exp(log_densities - log_densities.max(axis=0)) + 1e-9
                responsibilities /= responsibilities.sum(axis=0)
                occupancies = responsibilities.sum(axis=1, keepdims=True)
                means = responsibilities @ state_frames / occupancies
                scatter = responsibilities @ state_frames**2 - occupancies * means**2
                variances = (scatter + _PRIOR_FRAME_COUNT * pooled_variance) / (occupancies + _PRIOR_FRAME_COUNT)
                updated.log_weights[:, state] = np.log(occupancies[:, 0] / frame_count)
                updated.means[:, state] = means
                updated.variances[:, state] = np.maximum(variances, _VARIANCE_FLOOR)
        return updated
