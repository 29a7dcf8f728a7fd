"""Getting out of FasterPAM's local minima by shaking the medoids, ever harder while that fails.

Hansen and Mladenović, "Variable neighborhood search for the p-median", Location Science 5, 1997.
"""

import numpy as np

from steinhaus.core.pam.medoid_set import MedoidSet, draw
from steinhaus.core.pam.starts import joining_chances
from steinhaus.core.pam.swaps import descend

# For each effort: the fewest shakes, the most, and the pairs of sites that their number times the
# matrix may come to.
_BUDGETS = {"quick": (0, 0, 0.0), "normal": (0, 12, 5000.0**2), "best": (12, 400, 2e9)}
_HARDEST_SHAKE = 12


def search(medoids: MedoidSet, effort: str, max_iter: int, rng: np.random.Generator) -> None:
    fewest, most, pairs = _BUDGETS[effort]
    count, n_medoids = len(medoids.sites), len(medoids.chosen)
    # With one medoid, every choice is one exchange away.
    n_shakes = min(max(int(pairs / count**2), fewest), most) if n_medoids > 1 else 0
    failures = 0
    for _ in range(n_shakes):
        trial = medoids.copy()
        strength = 2 + failures % (min(n_medoids, _HARDEST_SHAKE) - 1)
        newcomers = np.unique(draw(joining_chances(trial), strength, rng))
        if not len(newcomers):
            return
        columns = trial.sites.columns(newcomers)
        for column, slot in enumerate(rng.choice(n_medoids, len(newcomers), replace=False)):
            trial.put(slot, newcomers[column], columns, column)
        descend(trial, rng, max_iter)
        failures = 0 if trial.cost < medoids.cost else failures + 1
        medoids.keep_better(trial)
