"""The five ways to read a number of clusters from a gap curve."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.methods.gap.constants import LEVEL_FROM, SIGNIFICANT

RULES = ("global-se", "global-max", "first-se", "first-max", "tibshirani")
DEFAULT_RULE = "global-se"


@dataclass(frozen=True)
class Curve:
    k: Ints  # ascending
    log_w: Floats  # the data's, at each K
    reference_log_w: Floats  # (reference sets, K)

    @property
    def gap(self) -> Floats:
        return np.asarray(self.reference_log_w.mean(axis=0) - self.log_w)

    @property
    def error(self) -> Floats:
        return np.asarray(self.reference_log_w.std(axis=0) * np.sqrt(1 + 1 / len(self.reference_log_w)))

    def is_flat(self) -> bool:
        """Whether no K beats K = 1 by more than the best of so many tries would in an unclustered set."""
        gains = self.reference_log_w - self.reference_log_w[:, :1]
        return bool(np.all(self.gap[1:] - self.gap[0] <= SIGNIFICANT * gains.std(axis=0)[1:]))

    def peaks_beyond(self, k: int) -> bool:
        """Whether the curve climbs clearly above all it reached up to `k`, and falls again."""
        rivals = np.append(self.gap[self.k <= k], self.gap[-1])
        return bool(np.max(self.gap - SIGNIFICANT * self.error) > rivals.max())

    def joined(self, other: "Curve") -> "Curve":
        order = np.argsort(np.append(self.k, other.k))
        return Curve(
            np.append(self.k, other.k)[order],
            np.append(self.log_w, other.log_w)[order],
            np.hstack([self.reference_log_w, other.reference_log_w])[:, order],
        )

    def plausible(self, rule: str | None) -> tuple[int, int | None]:
        """The least and the greatest K that the curve cannot tell from the pick; None if it ends before the latter.

        Their gaps are below the pick's, if at all, by less than twice the error of that difference.
        """
        pick = self.pick(rule)
        if rule is None and pick == 1 and self.is_flat():
            return 1, 1
        place = len(self.k) - 1 if pick is None else int(np.searchsorted(self.k, pick))
        ks = self.k[self.gap >= self.gap[place] - 2 * np.hypot(self.error, self.error[place])]
        is_open = ks[-1] == self.k[-1] and self.gap[-1] < np.inf and len(self.k) > 1
        return int(ks[0]), None if is_open else int(ks[-1])

    def pick(self, rule: str | None) -> int | None:
        """The rule's K, or None where the range ended before the rule could decide."""
        if rule is None:
            return 1 if len(self.k) > 1 and self.is_flat() else self.pick(DEFAULT_RULE)
        gap, error = self.gap, self.error
        if rule.startswith("global"):
            peak = int(np.argmax(gap))
        else:
            turns = gap[:-1] >= gap[1:] - (error[1:] if rule == "tibshirani" else 0)
            peak = int(np.argmax(np.append(turns, True)))
        chosen = int(np.argmax(gap >= gap[peak] - error[peak])) if rule.endswith("-se") else peak
        is_climbing = peak == len(gap) - 1 and (not rule.endswith("-se") or self.k[chosen] > LEVEL_FROM * self.k[-1])
        return None if is_climbing and gap[peak] < np.inf else int(self.k[chosen])
