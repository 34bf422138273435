"""From scores that only rank bags to log odds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


def calibrate(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give the slope, which is positive, and the intercept of Platt's scaling.

    Labels count as a little short of 0 and 1, so that scores which part the classes perfectly
    still give finite odds.
    """
    positives = labels.sum()
    soft = np.where(labels, (positives + 1) / (positives + 2), 1 / (len(labels) - positives + 2))
    centre, spread = float(scores.mean()), float(scores.std()) or 1
    inputs = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ line
        return np.mean(np.logaddexp(0, odds) - soft * odds), (expit(odds) - soft) @ inputs / len(
            odds
        )

    slope, intercept = minimize(loss, [1, 0], jac=True, bounds=[(0.01, None), (None, None)]).x
    return np.array([slope / spread, intercept - slope * centre / spread])
