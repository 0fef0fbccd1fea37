"""The first run: apt, downloads and compilers all at work together, with progress shown."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import partial

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.software import apt, builder, cache
from pqshake.software.packages import Package
from pqshake.software.recipes import Recipe

Advance = Callable[[int], None]

# Each build uses every core. A few at once fill each other's pauses; more would only take memory.
_STEPS_AT_ONCE = 3


class _Steps:
    """Runs each step as soon as those before it have ended, and stops all if one fails."""

    def __init__(self, pool: ThreadPoolExecutor, progress: Progress) -> None:
        self.cancel = threading.Event()
        self._slots = threading.Semaphore(_STEPS_AT_ONCE)
        self._pool = pool
        self._progress = progress
        self._steps: list[Future[None]] = []

    def add(
        self,
        title: str,
        work: Callable[[Advance], object],
        after: Sequence[Future[None] | None],
        total: int | None = None,
    ) -> Future[None]:
        def run() -> None:
            for step in filter(None, after):
                step.result()
            with self._slots:
                if self.cancel.is_set():
                    raise cache.Cancelled
                self._show(title, work, total)

        self._steps.append(self._pool.submit(run))
        return self._steps[-1]

    def finish(self) -> None:
        for step in wait(self._steps, return_when=FIRST_EXCEPTION).done:
            step.result()

    def _show(self, title: str, work: Callable[[Advance], object], total: int | None) -> None:
        if not console.err.is_terminal:
            console.say(f"{title} ...")
        started = time.monotonic()
        task = self._progress.add_task(title, total=total)
        # The total is an estimate, and a full bar would stop the clock.
        work(lambda done: self._progress.update(task, completed=min(done, (total or 1) - 1)))
        self._progress.remove_task(task)
        console.say(f"{title}: done in {time.monotonic() - started:.0f} s")


def install(packages: Sequence[Package], recipes: Sequence[Recipe]) -> None:
    """Install the system packages, and download and build the recipes."""
    if packages:
        apt.prepare(packages)
    progress = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TimeElapsedColumn(),
        console=console.err,
        transient=True,
        disable=not console.err.is_terminal,
    )
    try:
        # A thread for every step, as each waits for those before it.
        with progress, ThreadPoolExecutor(2 * len(recipes) + 3) as pool:
            steps = _Steps(pool, progress)
            try:
                _add_builds(steps, recipes, _add_packages(steps, packages))
                steps.finish()
            finally:
                steps.cancel.set()
    except OSError as error:
        raise RunError(
            f"set-up stopped: {error}. If {cache.root()} is full or read-only, "
            "set PQSHAKE_CACHE to another folder"
        ) from error


def _add_packages(steps: _Steps, packages: Sequence[Package]) -> Future[None] | None:
    """Install the compilers first, so that the rest installs while they work; return their step."""
    if not packages:
        return None
    compilers = [package for package in packages if package.for_building]
    others = [package for package in packages if not package.for_building]
    lists = steps.add("Reading apt's lists", lambda _: apt.update(), [])
    ready = None
    if compilers:
        ready = steps.add("Installing build tools", lambda _: apt.install(compilers), [lists])
    if others:
        steps.add("Installing system packages", lambda _: apt.install(others), [lists, ready])
    return ready


def _add_builds(steps: _Steps, recipes: Sequence[Recipe], tools: Future[None] | None) -> None:
    downloads = {}
    previous = tools
    # One at a time, since cargo locks its cache; the first is the one that everything waits for.
    for source in dict.fromkeys(recipe.source for recipe in recipes):
        if source and not source.downloaded():
            title = f"Downloading {source.crate} {source.crate_version}"
            fetch = partial(lambda wanted, _: wanted.archive(), source)
            previous = downloads[source] = steps.add(title, fetch, [previous])

    builds: dict[Recipe, Future[None]] = {}
    for recipe in recipes:
        download = downloads.get(recipe.source) if recipe.source else None
        after = [tools, download, *map(builds.get, recipe.inputs.values())]
        work = partial(builder.build, recipe, steps.cancel)
        builds[recipe] = steps.add(f"Building {recipe.name}", work, after, recipe.log_lines)
