"""A run's progress: a bar on a terminal, and a line now and then elsewhere."""

import time
from collections import Counter
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from pqshake import console

_UPDATE_S = 0.25
_PLAIN_LINE_S = 30


class RunProgress:
    """Follows a count of statuses that the caller keeps."""

    def __init__(self, name: str, total: int, statuses: Counter[str]) -> None:
        self._total, self._statuses = total, statuses
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("left  {task.fields[trouble]}"),
            console=console.err,
            refresh_per_second=1,  # drawing takes CPU from the trials
            transient=True,
            disable=not console.err.is_terminal,
        )
        self._task = self._bar.add_task(name, total=total, completed=statuses.total(), trouble="")
        self._skipped = 0
        self._shown, self._spoken = 0.0, time.monotonic()

    def advance(self, skipped: int = 0) -> None:
        """Show the count as it is now, with any trials that will have no row."""
        self._skipped += skipped
        if (now := time.monotonic()) - self._shown < _UPDATE_S:
            return
        self._shown, done = now, self._statuses.total() + self._skipped
        trouble = (f"{n} {status}" for status, n in self._statuses.items() if status != "ok")
        self._bar.update(self._task, completed=done, trouble=", ".join(trouble))
        if self._bar.disable and now - self._spoken > _PLAIN_LINE_S:
            self._spoken, left_s = now, self._bar.tasks[0].time_remaining
            left = f", about {console.duration(left_s)} left" if left_s else ""
            console.say(f"{done:,} of {self._total:,} trials{left}")

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
