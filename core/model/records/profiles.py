"""Record clusters in words: a name from the model, and a profile from the window's rows."""

from functools import lru_cache

import numpy as np

from catdrift.arrays import Ints
from catdrift.model.outcomes import ClusterProfile
from catdrift.model.records.regimes import Regime
from catdrift.model.records.vocabulary import Encoded

NAME_VALUES = 3


def describe(regime: Regime, data: Encoded, labels: Ints, names: list[str]) -> ClusterProfile:
    k = len(regime.ids)
    counts = data.rows.value_counts(labels, k)
    clusters, values = np.nonzero(counts)
    shares = counts[clusters, values] / np.bincount(labels, data.rows.weights, k)[clusters]
    fields = data.vocabulary.fields[values]
    order = np.lexsort((-shares, fields, regime.ids[clusters]))
    profiles = {
        "cluster": regime.ids[clusters][order],
        "field": np.array(names, object)[fields][order],
        "value": data.vocabulary.spellings[values][order],
        "share": shares[order],
        "lift": (shares / data.mean[values])[order],
    }
    named = zip(regime.ids.tolist(), _names(regime, tuple(names)), strict=True)
    return ClusterProfile({cluster: {"name": name} for cluster, name in named}, profiles)


@lru_cache(maxsize=1)
def _names(regime: Regime, names: tuple[str, ...]) -> list[str]:
    """Each cluster's telling values: common in it, and rarer elsewhere. One value a field."""
    fields, spellings = regime.vocabulary.fields, regime.vocabulary.spellings
    frequencies = regime.frequencies
    telling = frequencies if len(frequencies) == 1 else frequencies * (frequencies - regime.mean)
    found = []
    for scores in telling.round(9):
        chosen: dict[int, str] = {}
        ranked = np.argsort(-scores, kind="stable")[: 4 * NAME_VALUES]
        for value in ranked.tolist():
            if not chosen or (len(chosen) < NAME_VALUES and scores[value] > scores[ranked[0]] / 5):
                chosen.setdefault(fields[value], f"{names[fields[value]]} = {spellings[value]}")
        found.append(", ".join(chosen.values()))
    return found
