"""All that the sequence branch carries from one window to the next."""

from dataclasses import dataclass, replace
from typing import Self

from catdrift.arrays import Flags, Ints
from catdrift.model.sequences.attributes import Attributes
from catdrift.model.sequences.history import Members
from catdrift.model.sequences.mixes import Mix
from catdrift.model.sequences.vectors import NumberSpace, StepSpace


@dataclass(frozen=True)
class Caption:
    """A cluster's name and typical members, and its size when they were chosen."""

    name: str
    members: tuple[str, ...]
    size: float


@dataclass(frozen=True, eq=False)
class SequenceModel:
    """The sequence branch's state.

    Attributes:
        last_seen: For each cluster, the latest window that gave it a member.
        history: Past members of every cluster, to test new groups against.
        recent: A sample of the latest window, to say which cluster has a step.
        retired: Earlier mixes that may come back, newest first.
        calm_scores: The latest scores that were under their threshold.
        next_id: The lowest cluster id that has never been used.
    """

    space: StepSpace | NumberSpace
    ids: Ints
    attributes: Attributes
    captions: tuple[Caption, ...]
    last_seen: Ints
    history: Members
    recent: Members
    mix: Mix
    retired: tuple[Mix, ...]
    calm_scores: tuple[float, ...]
    next_id: int

    def only(self, kept: Flags) -> Self:
        return replace(
            self,
            ids=self.ids[kept],
            attributes=self.attributes.only(kept),
            captions=tuple(
                caption for caption, keep in zip(self.captions, kept, strict=True) if keep
            ),
            last_seen=self.last_seen[kept],
            history=self.history.only(kept),
            recent=self.recent.only(kept),
        )
