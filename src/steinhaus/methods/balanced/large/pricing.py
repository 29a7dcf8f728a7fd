"""New labels that keep the limits, from each row's choices and a price for each cluster."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_interruptibly, run_spans
from steinhaus.core.passes import group_rows
from steinhaus.methods.balanced.large.choices import N_CHOICES, Choices, pick_cheapest
from steinhaus.methods.balanced.large.repair import (
    Market,
    follow_paths,
    new_path_search,
    undo_moves,
)

_SWEEPS = 8
_DAMPING, _MOMENTUM = 0.5, 0.5
# A cluster's step grows while its size stays on one side, and shrinks when it has overshot.
_GROWTH, _SHRINKAGE = 1.2, 0.6
_CHOICE_WORK = 50
# Shortest paths may read each choice this many times in an iteration.
_PATH_READS = 64


class Pricing:
    """The prices of a fit, which each iteration takes over from the last."""

    def __init__(self, n_clusters: int, least: int, most: int, n_threads: int) -> None:
        self.prices = np.zeros(n_clusters)
        self._least, self._most, self._n_threads = least, most, n_threads

    def relabel(self, choices: Choices, margins: Array, labels: Array, bearable: float) -> None:
        """Move rows to cheaper choices, within the limits.

        Shortest paths are tried if undoing moves would lose more than is `bearable`.
        """
        market = self._learn_prices(choices, margins, labels)
        rows, targets, lost = self._moves_within_limits(market)
        if lost > bearable and choices.clusters.size < 2**31:
            search = new_path_search(*group_rows(choices.clusters.ravel(), len(self.prices)))
            budget = _PATH_READS * choices.clusters.size
            run_interruptibly(lambda: follow_paths(market, search, budget), _CHOICE_WORK * budget)
            rows, targets, _ = self._moves_within_limits(market)
        labels[rows] = targets

    def _pick(self, choices: Choices) -> Market:
        picks = np.empty(len(choices.clusters), np.uint8)
        sizes = np.zeros((self._n_threads, len(self.prices)), np.int32)
        run_spans(
            lambda start, stop, thread: pick_cheapest(
                choices, start, stop, self.prices, picks, sizes[thread]
            ),
            len(picks),
            _CHOICE_WORK * N_CHOICES * len(picks),
            self._n_threads,
        )
        return Market(choices, picks, self.prices, sizes.sum(axis=0), self._least, self._most)

    def _learn_prices(self, choices: Choices, margins: Array, labels: Array) -> Market:
        """Raise the prices of clusters that draw too many rows, and lower those of the others."""
        prices, least, most = self.prices, self._least, self._most
        held = np.bincount(labels)
        # A price that rises by the rows' mean margin would drive about all of them away.
        rates = _DAMPING * np.bincount(labels, margins) / held**2
        steps, last_excess = np.zeros((2, len(prices)))
        for _ in range(_SWEEPS):
            sizes = self._pick(choices).sizes
            allowed = sizes.clip(least, most)
            # Only a full cluster may cost extra, and only one at its least size may cost less.
            excess = sizes - np.where(prices > 0, most, np.where(prices < 0, least, allowed))
            if not excess.any():
                break
            trend = excess * last_excess
            rates *= np.where(trend < 0, _SHRINKAGE, np.where(trend > 0, _GROWTH, 1))
            steps = _MOMENTUM * steps * (excess * steps > 0) + rates * excess.clip(-held, held)
            stops_at_zero = (np.sign(prices + steps) == -np.sign(prices)) & (sizes == allowed)
            prices[:] = np.where(stops_at_zero & (least < most), 0, prices + steps)
            last_excess = np.where(excess, excess, last_excess)
        return self._pick(choices)

    def _moves_within_limits(self, market: Market) -> tuple[Array, Array, float]:
        """Return the rows that may move as they picked, their targets, and what the rest lose."""
        clusters, costs = market.choices
        rows = np.flatnonzero(market.picks)
        picked = rows, market.picks[rows]
        sources, targets = clusters[rows, 0], clusters[picked]
        gains = (self.prices[sources] - self.prices[targets] - costs[picked]).clip(0)
        order = gains.argsort(kind="stable")
        rows, sources, targets, gains = rows[order], sources[order], targets[order], gains[order]
        is_undone = np.zeros(len(rows), np.bool_)
        slack = self._most - market.sizes
        for takers, givers in (targets, sources), (sources, targets):
            moves, borders = group_rows(takers, len(slack))
            undo_moves(moves, borders[:-1].copy(), borders[1:], givers, gains, slack, is_undone)
            slack = self._most - self._least - slack
        return rows[~is_undone], targets[~is_undone], float(gains[is_undone].sum())
