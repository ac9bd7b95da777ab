"""What every step of one job is given."""

from dataclasses import dataclass, field

import pyarrow as pa
from apache_beam.metrics import Metrics

from catdrift.features.plan import Plan
from catdrift.features.rows import Rows
from catdrift.io.scratch import ScratchFiles
from catdrift.state.input_stats import Start
from catdrift.state.locks import Lease
from catdrift.state.output import Checkpoint, Output

KEPT = "kept"


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a result table or, as the table `kept`, of one branch's input.

    A provisional part is of windows that a later run may reopen.
    """

    table: str
    rows: pa.Table | Rows
    provisional: bool = False
    branch: str = ""


@dataclass(frozen=True)
class Context:
    """A job's plan and surroundings. In a user's own pipeline there is only the plan.

    Attributes:
        until: The time up to which the input is said to be whole.
        progress: A local file in which steps note their work, for the progress bar.
    """

    plan: Plan
    start: Start = field(default_factory=Start)
    until: int | None = None
    scratch_files: ScratchFiles = field(default_factory=ScratchFiles)
    output: Output | None = None
    lease: Lease | None = None
    progress: str | None = None

    def checkpoint(self, branch: str, key: str) -> Checkpoint:
        return self.output.checkpoint(branch, key) if self.output else Checkpoint(branch, key)

    def did(self, what: str, amount: int) -> None:
        """Count work as a Beam metric. It is also a sign of life, which renews the lease."""
        Metrics.counter("catdrift", what).inc(amount)
        if self.lease:
            self.lease.keep_alive()
        if self.progress:
            with open(self.progress, "a") as file:
                file.write(f"{what} {amount}\n")
