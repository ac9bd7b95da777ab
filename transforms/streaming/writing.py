"""The streaming job's sink: files for each window, then its stream's checkpoint."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from catdrift.io import files, formats
from catdrift.state import kept_rows, streamed
from catdrift.state.commits import Run
from catdrift.state.locks import Lease
from catdrift.state.output import ROWS, Pending
from catdrift.transforms import alerts
from catdrift.transforms.context import KEPT, Part
from catdrift.transforms.streaming.releasing import Release


@dataclass(frozen=True)
class FolderSink:
    run: Run
    lease: Lease
    alert_topic: str | None

    def write(
        self, part: Part, window: tuple[str, str, int] | None, name: str
    ) -> tuple[Iterable[Any], list[str]]:
        self.lease.check()
        if part.table == KEPT:
            folder, data = ROWS, kept_rows.dumps(part.rows, part.branch)
        else:
            folder, data = part.table, formats.dumps(part.rows, self.run.plan.settings.format)
        target = streamed.window_file(self.run, folder, window, name)
        files.write(self.run.output.path(target), data)
        return (), [target]

    def begin(self, window: tuple[str, str, int]) -> list[str]:
        """An empty file stands in for the rows that lead to a dead job's results."""
        name = streamed.window_file(self.run, ROWS, window, "none").removesuffix(".parquet")
        files.write(self.run.output.path(name), b"")
        return [name]

    def commit(self, release: Release, files: Sequence[str]) -> None:
        self.lease.check()
        saved, generation = self.run.output.versioned_checkpoint(release.branch, release.key)
        if saved.window is not None and release.window <= saved.window:
            return  # The runner is retrying a window that is final already.
        alarms = [
            each
            for each in release.judged
            if each.verdict.alarm and each.window not in saved.alarmed
        ]
        alerts.publish(self.alert_topic, alarms, self.run.plan)
        saved = replace(saved, alarmed=(*saved.alarmed, *(each.window for each in alarms)))
        stream = release.stream.open() if release.stream else None
        streamed.save_window(
            self.run,
            saved,
            generation,
            Pending(release.window, tuple(files)),
            stream,
            release.final_before,
        )
