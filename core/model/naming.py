"""What both branches ask of a group's name."""

# A claim is true while it holds for this share of the group's rows. It is chosen with room to sway.
TRUE, CHOSEN = 0.5, 0.65


def unnamed(cluster: int) -> str:
    """For a group of which nothing is true that does not name another."""
    return f"mixed group {cluster}"
