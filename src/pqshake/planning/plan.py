"""The trials of an experiment, in order, with their seeds. All of it follows from the file."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count, cycle
from random import Random
from statistics import mean
from typing import Any

from pqshake.common.errors import InputError
from pqshake.model.experiment import Experiment
from pqshake.model.network.link import Link
from pqshake.model.network.model import Network
from pqshake.planning import estimate, patterns
from pqshake.planning.patterns import Pattern, PatternSet

# Intervals resample whole blocks, which takes at least this many.
_BLOCKS_WANTED = 20
_BLOCKS_MOST = 200
_REPEATS_WANTED = 10
_HEAVY_BLOCKS_SHARE = 0.8
_SLICE_LEAST_MS = 1000  # less would not show whether a load is kept up with

# Solos are serial, so they get a fixed time and a share of the run's. It takes 59 to show that 95%
# of trials would lose the same packets alone.
_SOLOS_LEAST, _SOLOS_MOST = 60, 400
_SOLO_SECONDS, _SOLO_SHARE = 9.0, 0.05

_UNLUCKIEST = 20  # times the mean wait


@dataclass(frozen=True, slots=True)
class Trial:
    """One planned attempt."""

    id: int
    role: str
    cell: int  # its place in `Experiment.cells`
    block: int
    repeat: int
    seed: int
    client: int  # its place among the network's clients
    server: int
    solo_of: int | None = None
    pattern: Pattern | None = None  # if so, `cell` stands for every loss rate of its link


def trial_seed(seed: int, block: int, repeat: int) -> int:
    """Return the seed that the trials of one block and repeat share.

    It has 31 bits, so that R and spreadsheets keep it whole.
    """
    digest = hashlib.sha256(f"{seed} {block} {repeat}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def _deal(each: PatternSet, blocks: int) -> list[list[int]]:
    """Return the numbers of a set's patterns, from 1, that fall in each block.

    Those that lose many packets stay out of the last blocks, or the run would end by waiting for
    their timers.
    """
    dealt: list[list[int]] = [[] for _ in range(blocks)]
    for_light, for_heavy = cycle(dealt), cycle(dealt[: math.ceil(_HEAVY_BLOCKS_SHARE * blocks)])
    for number in Random(f"{each.seed} pattern blocks").sample(range(1, each.size + 1), each.size):
        next(for_heavy if each.patterns[number - 1].is_heavy else for_light).append(number)
    return dealt


def _pace(network: Network) -> Link:
    return network.link.only("delay", "rate", "trace")


@dataclass(frozen=True)
class Part:
    """Which of an experiment's trials a plan holds. An extended run has several parts."""

    earlier: "Plan | None" = None
    first_block: int = 1
    first_id: int = 1
    samples: Sequence[int] | None = None  # of each cell, if not all that the experiment has
    pattern_sets: Sequence[PatternSet] | None = None
    solos: Sequence[int] | None = None  # the ids of the trials to repeat, if they are stored
    stored_sets: Sequence[Mapping[str, Any]] = ()  # the run's `pattern_sets`, if it has begun


class Plan:
    """Shuffled blocks, each with every cell and each network's A/A control.

    The trials with chosen loss patterns are mixed into the blocks. Their ids follow the samples'.
    """

    def __init__(self, experiment: Experiment, lanes: int, part: Part | None = None) -> None:
        self.experiment, self.lanes, self._part = experiment, lanes, part or Part()
        self.earlier, self.first_id = self._part.earlier, self._part.first_id
        networks = [cell.network for cell in experiment.cells]
        self._samples = self._part.samples or [*map(experiment.samples_of, networks)]
        sets = self._part.pattern_sets
        sets = patterns.pattern_sets(experiment) if sets is None else sets
        self.pattern_sets = [each.as_stored(self._part.stored_sets) for each in sets]
        self._groups = [(cell, "sample") for cell in range(len(experiment.cells))]
        if not experiment.options.ramp:
            self._groups += [(cell, "control") for cell in experiment.baseline_cells]
        # In a round, each client makes one attempt.
        self._rounds = [n // each.clients for n, each in zip(self._samples, networks, strict=True)]
        most = max(self._rounds) or max((each.size for each in self.pattern_sets), default=1)
        by_size = min(math.ceil(most / _REPEATS_WANTED), _BLOCKS_MOST) if experiment.paired else 0
        self.blocks = max(min(most, _BLOCKS_WANTED), by_size)
        if duration_ms := experiment.options.duration:
            self.blocks = min(self.blocks, max(1, int(duration_ms / _SLICE_LEAST_MS)))
        self.block_numbers = range(self._part.first_block, self._part.first_block + self.blocks)
        sizes = (
            sum(len(self._share(cell, block)) * networks[cell].clients for cell, _ in self._groups)
            for block in self.block_numbers
        )
        self._first_ids = list(accumulate(sizes, initial=self.first_id))
        self._dealt = {each: _deal(each, self.blocks) for each in self.pattern_sets}
        pattern_sizes = (
            sum(len(self._numbers(each, block)) * len(each.cells) for each in self.pattern_sets)
            for block in self.block_numbers
        )
        self._first_pattern_ids = list(accumulate(pattern_sizes, initial=self._first_ids[-1]))

    def _index(self, block: int) -> int:
        return block - self._part.first_block

    def _numbers(self, each: PatternSet, block: int) -> list[int]:
        """Return the numbers of a set's patterns that fall in a block."""
        return self._dealt[each][self._index(block)]

    @cached_property
    def cells(self) -> list[int]:
        """The places of the cells that have trials."""
        with_patterns = {cell for each in self.pattern_sets for cell in each.cells}
        return [cell for cell, n in enumerate(self._samples) if n or cell in with_patterns]

    def _share(self, cell: int, block: int) -> range:
        """Return the rounds of a cell that fall in a block."""
        rounds, index = self._rounds[cell], self._index(block)
        return range(index * rounds // self.blocks, (index + 1) * rounds // self.blocks)

    def block(self, number: int) -> list[Trial]:
        """Return the trials of one block, counted from 1, in the order in which they start."""
        experiment = self.experiment
        random = Random(f"{experiment.options.seed} block {number}")
        # Paired trials are shuffled freely, except that those with the same delay and rate stay
        # together: a slow trial can only overlap with its like. Shared ones keep to their cell.
        runs: dict[object, list[Trial]] = {}
        for cell, role in self._groups:
            network = experiment.cells[cell].network
            key = _pace(network) if experiment.paired else (cell, role)
            runs.setdefault(key, []).extend(self._trials_of(cell, role, number))
        keys = list(runs)
        random.shuffle(keys)
        if experiment.options.ramp:
            cells = experiment.cells
            keys.sort(key=lambda key: (runs[key] and cells[runs[key][0].cell].network.load) or 0)
        if experiment.paired:
            for each in keys:
                random.shuffle(runs[each])
        ids = count(self._first_ids[self._index(number)])
        runs = {key: [replace(trial, id=next(ids)) for trial in runs[key]] for key in keys}
        order = self._with_patterns(runs, number) if self.pattern_sets else runs.values()
        return [trial for run in order for trial in run]

    def _with_patterns(self, runs: dict[object, list[Trial]], block: int) -> list[list[Trial]]:
        """Mix a block's patterns into the runs of their link. The samples keep their order."""
        experiment = self.experiment
        random = Random(f"{experiment.options.seed} patterns of block {block}")
        added: dict[object, list[Trial]] = {}
        ids = count(self._first_pattern_ids[self._index(block)])
        for each in self.pattern_sets:
            run = added.setdefault(_pace(each.networks[0]), [])
            for number in self._numbers(each, block):
                # No block is numbered 0, so these seeds are not the samples'.
                seed = trial_seed(each.seed, 0, number)
                server, pattern = number % each.networks[0].servers, each.patterns[number - 1]
                run += [
                    Trial(next(ids), "pattern", cell, block, number, seed, 0, server, None, pattern)
                    for cell in each.cells
                ]
        mixed = []
        for key, run in runs.items():
            new = added.get(key, [])
            random.shuffle(new)
            turns = [iter(run)] * len(run) + [iter(new)] * len(new)
            random.shuffle(turns)
            mixed.append([next(turn) for turn in turns])
        return mixed

    def ids(self, blocks: range) -> Iterator[int]:
        """Yield the ids of the trials in consecutive blocks, and of their solos."""
        for first_ids in (self._first_ids, self._first_pattern_ids):
            yield from range(first_ids[self._index(blocks[0])], first_ids[self._index(blocks.stop)])
        yield from (solo.id for part in self.solos for solo in part if solo.block in blocks)

    def _trials_of(self, cell: int, role: str, block: int) -> Iterator[Trial]:
        network = self.experiment.cells[cell].network
        rounds = self._share(cell, block)
        for index in range(len(rounds) * network.clients):
            seed = trial_seed(self.experiment.options.seed, block, index + 1)
            client = index % network.clients
            server = (rounds[index // network.clients] + client) % network.servers
            yield Trial(0, role, cell, block, index + 1, seed, client, server)

    @cached_property
    def solos(self) -> tuple[list[Trial], list[Trial]]:
        """The repeats to run alone: before the first block, and after the last.

        Each is near its original in time, so that the machine's drift is not taken for an effect
        of the lanes, and neither set has to wait for sleeping trials in mid-run.
        """
        first_late = self.block_numbers[self.blocks // 2]
        numbered = enumerate(self._samples_by_id(self.solo_ids), self._first_pattern_ids[-1])
        solos = [replace(each, id=id_, role="solo", solo_of=each.id) for id_, each in numbered]
        early = [solo for solo in solos if solo.block < first_late]
        return early, [solo for solo in solos if solo.block >= first_late]

    def _samples_by_id(self, ids: Sequence[int]) -> list[Trial]:
        blocks = {self._part.first_block + bisect_right(self._first_ids, id_) - 1 for id_ in ids}
        known = {t.id: t for n in blocks.intersection(self.block_numbers) for t in self.block(n)}
        if not known.keys() >= set(ids):
            raise InputError("the solos in run.json are not trials of its experiment; restore it")
        return [known[id_] for id_ in ids]

    @cached_property
    def solo_ids(self) -> list[int]:
        """The ids of the samples that are repeated alone. Choosing them takes estimates."""
        if self._part.solos is not None:
            return list(self._part.solos)
        if self.lanes == 1 or not self.experiment.paired:
            return []
        planned = self._first_ids[-1] - self.first_id
        wanted = min(max(_SOLOS_LEAST, planned // 100), _SOLOS_MOST, planned // 4)
        budget_s = _SOLO_SECONDS + _SOLO_SHARE * self._lanes_s
        half = self.blocks // 2
        early = self._choose(self.block_numbers[:half], wanted // 2, budget_s / 2)
        late = self._choose(self.block_numbers[half:][::-1], wanted - wanted // 2, budget_s / 2)
        return [trial.id for trial in early + late]

    def _choose(self, blocks: range, wanted: int, budget_s: float) -> list[Trial]:
        chosen: list[Trial] = []
        # The first trials of a run have had no sleeper wake beside them, so look further.
        pool: list[Trial] = []
        for number in blocks:
            pool += [trial for trial in self.block(number) if trial.role == "sample"]
            if len(pool) >= 15 * wanted:
                break
        Random(f"{self.experiment.options.seed} solos").shuffle(pool)
        quick_s = 1.5 * min((self._guesses[trial.cell].serial_s for trial in pool), default=0)
        for trial in pool:
            cost_s = self._guesses[trial.cell].serial_s
            # A slow one may not take the time of the rest, unless all are slow.
            others_s = (wanted - len(chosen) - 1) * quick_s
            if len(chosen) < wanted and cost_s <= min(budget_s, max(budget_s - others_s, quick_s)):
                chosen.append(trial)
                budget_s -= cost_s
        return chosen

    @cached_property
    def _guesses(self) -> list[estimate.Guess]:
        deadline_s = self.experiment.options.deadline / 1000
        return [estimate.guess(c, deadline_s, self.lanes) for c in self.experiment.cells]

    @cached_property
    def _lanes_s(self) -> float:
        each_s = [g.lane_s if self.experiment.paired else g.round_s for g in self._guesses]
        return sum(self._rounds[cell] * each_s[cell] for cell, _ in self._groups)

    @property
    def size(self) -> int:
        """How many trials there are, warm-ups aside. Their ids run on from `first_id`."""
        return self._first_pattern_ids[-1] - self.first_id + len(self.solo_ids)

    def count(self, role: str) -> int:
        """Return how many trials have a role."""
        if role == "solo":
            return len(self.solo_ids)
        if role == "pattern":
            return self._first_pattern_ids[-1] - self._first_ids[-1]
        return sum(self._samples[cell] for cell, each in self._groups if each == role)

    def pattern_design(self) -> dict[str, object]:
        """Return what `design` in `run.json` holds about the patterns."""
        sets = [each.describe() for each in self.pattern_sets]
        return {"pattern_sets": sets} if sets else {}

    def alone_s(self, trials: Iterable[Trial]) -> float:
        """Return about how long trials take, one after another."""
        return sum(self._guesses[trial.cell].serial_s for trial in trials)

    @cached_property
    def estimated_s(self) -> float:
        """About how long the measurements will take."""
        solos_s = sum(map(self.alone_s, self.solos))
        warm_up_s = sum(estimate.warm_up_s(arm) for arm in self.experiment.arms)
        rounds = 0 if self.experiment.is_local else self.experiment.options.cpu_rounds
        cpu_rounds_s = rounds * len(self.experiment.arms) * estimate.CPU_ROUND_S
        lanes_s, tail_s = self._lanes_s, 0.0
        for each in self.pattern_sets:
            lanes_s += each.size * sum(self._guesses[cell].lane_s for cell in each.cells)
        if self.experiment.paired and self.lanes > 1:
            # The run ends with the unluckiest of its last trials.
            waiting_s = mean(guess.serial_s - guess.clean_s for guess in self._guesses)
            tail_s = max(guess.clean_s for guess in self._guesses) + _UNLUCKIEST * waiting_s
            tail_s = min(tail_s, self.experiment.options.deadline / 1000)
        return estimate.SET_UP_S + warm_up_s + lanes_s + solos_s + tail_s + cpu_rounds_s
