"""Inverse propensity weighting (Liang et al. 2016): a like of a popular item counts for less."""

from fairtail.training.gradient.objective import Bpr
from fairtail.training.gradient.pairs import Pairs


class Ipw(Bpr):
    def reweigh(self, pairs: Pairs) -> Pairs:
        """By 1 / popularity, capped at the median like's, so that rare items do not take over."""
        inverse = 1 / self.popularity[pairs.item]
        weight = pairs.weight * inverse.clamp(max=inverse.median())
        return pairs._replace(weight=weight / weight.sum())
