"""What both branches ask of a group's name."""

from catdrift.arrays import Floats

# A claim is true while it holds for this share of the group's rows. It is chosen with room to sway.
TRUE, CHOSEN = 0.5, 0.65


def telling(shares: Floats, elsewhere: Floats) -> Floats:
    """How well each value names a group: it is common in it, and rarer elsewhere."""
    return (shares * (shares - 0.999 * elsewhere)).round(9)


def unnamed(cluster: int) -> str:
    """For a group of which nothing is true that does not name another."""
    return f"mixed group {cluster}"
