"""The lowest score that counts as drift, learned from the stream's own calm windows.

Sampling noise vanishes as windows grow, but real streams also sway from day to day. The floor
allows for that: it starts high, and falls as calm windows show how little the stream sways.
"""

CALM_WINDOWS_NEEDED = 14
CALM_WINDOWS_KEPT = 100
MARGIN = 3
MOST_RETIRED = 32


def floor(calm_scores: tuple[float, ...], lowest: float, highest: float) -> float:
    if len(calm_scores) < CALM_WINDOWS_NEEDED:
        return highest
    return min(max(MARGIN * max(calm_scores), lowest), highest)


def remember(calm_scores: tuple[float, ...], score: float) -> tuple[float, ...]:
    return (*calm_scores, score)[-CALM_WINDOWS_KEPT:]
