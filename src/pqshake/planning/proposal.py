"""The distribution that loss patterns are drawn from, and how they are spread evenly over it.

docs/tail.md explains the method. R/stat-chances.R computes the same probabilities from `run.json`.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from random import Random
from typing import Any, NamedTuple, Self

from pqshake.model.network.loss import Loss

# So many packets of each direction have their fates chosen. The link draws the rest.
HEAD_PACKETS = 24

# Each loss model is drawn from as it is, for this share of its patterns, and else made harsher.
_UNCHANGED_SHARE = 0.2
# Then the first, second... packet has a least chance of loss, of which the last holds for the rest
# of the head. The first is lost most often, because its timer is the longest.
_LEAST = (0.4, 0.05)
# A lost first packet lengthens the later timers and makes them race, so a few more losses then
# give a time that no tree can predict. Without it, a long time takes many losses. So `pattern_loss`
# has three forms: a share, the least chances of the first packet up and down, and a factor for the
# chance of the others.
_OPENINGS = ((0.2, 1.0, 0.05, 1.0), (0.5, 0.05, 1.0, 1.0), (0.3, 0.05, 0.05, 1.3))
# A burst that begins at one of the next packets is as costly, since it takes their copies too.
_LEAST_IN_BURSTS = (0.35, 0.22, 0.1, 0.05)
# The slowest trials have lost more packets than the mean, so the odds of a loss are raised too.
_ODDS_FACTOR = 1.5
# Outages are made to take at least these shares of the time: one for handshakes of many round
# trips, and one for those that are over before most outages.
_LEAST_OUTAGE_SHARES = (0.1, 0.3)
_MOST_MODELS = 12


def describe_loss(loss: Loss) -> dict[str, Any]:
    """Return a loss model as `run.json` holds it."""
    return {**loss.chain(), **({"outages": asdict(loss.outages)} if loss.outages else {})}


@dataclass(frozen=True)
class Source:
    """What loses one direction's packets: a loss model, made harsher for the head."""

    loss: Loss
    least: tuple[float, ...] = (0.0,)  # chances of loss, of which the last holds on
    bursts: tuple[float, ...] = (0.0,)  # likewise, chances of being put in the bad state first

    def bad_at(self, packet: int, bad: float) -> float:
        """Return the chance that a head packet meets the bad state, given the chain's own."""
        return bad + (1 - bad) * self.bursts[min(packet, len(self.bursts) - 1)]

    def chances(self, packet: int) -> tuple[float, float]:
        """Return a head packet's chance of loss in the good and the bad state; the first is 0."""
        least = self.least[min(packet, len(self.least) - 1)]
        return max(self.loss.loss_good, least), max(self.loss.loss_bad, least)

    def step(self, packet: int, bad: float, lost: bool) -> tuple[float, float]:
        """Return the chance of a fate, and after that fate the chance of the bad state."""
        in_good, in_bad = self.chances(packet)
        bad = self.bad_at(packet, bad)
        if not lost:
            in_good, in_bad = 1 - in_good, 1 - in_bad
        in_good, in_bad = in_good * (1 - bad), in_bad * bad
        chance = in_good + in_bad
        turned_bad = in_good * self.loss.to_bad + in_bad * (1 - self.loss.to_good)
        return chance, turned_bad / chance if chance else 0.0

    def describe(self) -> dict[str, Any]:
        """Return its entry in `run.json`."""
        return {**describe_loss(self.loss), "least": list(self.least), "bursts": list(self.bursts)}

    @classmethod
    def described_by(cls, entry: Mapping[str, Any]) -> Self:
        """Undo `describe`."""
        if "outages" in entry:
            return cls(Loss.of_outages(**entry["outages"]))
        chain = {name: entry[name] for name in Loss().chain()}
        return cls(Loss(**chain), tuple(entry["least"]), tuple(entry["bursts"]))


@dataclass(frozen=True)
class Component:
    """One part of the mixture."""

    share: float
    sources: tuple[Source, Source]  # up and down

    def describe(self) -> dict[str, Any]:
        """Return its entry in `run.json`."""
        up, down = (source.describe() for source in self.sources)
        return {"share": self.share, "up": up, "down": down}

    @classmethod
    def described_by(cls, entry: Mapping[str, Any]) -> Self:
        """Undo `describe`."""
        up, down = (Source.described_by(entry[side]) for side in ("up", "down"))
        return cls(entry["share"], (up, down))


class Drawn(NamedTuple):
    """The head of a pattern, and the part of the mixture that goes on after it."""

    up: str
    down: str
    component: Component
    first_outage_ms: float | None = None


class _Posterior(NamedTuple):
    """A component after some fates: its chance of giving them, and of being in each bad state."""

    component: Component
    mass: float
    bad: tuple[float, float]

    def after(self, position: int, lost: bool) -> "_Posterior":
        packet, side = divmod(position, 2)
        chance, bad = self.component.sources[side].step(packet, self.bad[side], lost)
        states = (self.bad[0], bad) if side else (bad, self.bad[1])
        return _Posterior(self.component, self.mass * chance, states)


def mixture(models: Sequence[tuple[Loss, Loss]], least_loss: float = 0) -> tuple[Component, ...]:
    """Return the mixture that serves these pairs of loss models, up and down.

    Each model is a part of it unchanged, which bounds the weights however long a flight is. With
    `least_loss`, the other parts of independent loss take every head packet at least so often.
    """
    forms = [(1.0, (_LEAST, _LEAST))]
    if least_loss:
        forms = [
            (share, ((up, factor * least_loss), (down, factor * least_loss)))
            for share, up, down, factor in _OPENINGS
        ]
    ranked = sorted(models, key=_severity)
    if len(ranked) > _MOST_MODELS:
        last = len(ranked) - 1
        ranked = [ranked[round(i * last / (_MOST_MODELS - 1))] for i in range(_MOST_MODELS)]
    shares: dict[tuple[Source, Source], float] = {}
    for up, down in ranked:
        parts = [((Source(up), Source(down)), _UNCHANGED_SHARE)]
        for share, least in forms:
            harsher = [*zip(*map(_harsher, (up, down), least), strict=True)]
            parts += [(each, (1 - _UNCHANGED_SHARE) * share / len(harsher)) for each in harsher]
        for sources, share in parts:
            shares[sources] = shares.get(sources, 0) + share
    total = sum(shares.values())
    return tuple(Component(share / total, sources) for sources, share in shares.items())


def _severity(model: tuple[Loss, Loss]) -> float:
    return model[0].mean + model[1].mean


def _harsher(loss: Loss, least: tuple[float, ...]) -> list[Source]:
    if not loss.mean:  # a loss there would have no weight
        return [Source(loss)]
    raised = _ODDS_FACTOR * loss.mean / (1 + (_ODDS_FACTOR - 1) * loss.mean)
    if loss.outages:
        shares = (max(each, round(raised, 4)) for each in _LEAST_OUTAGE_SHARES)
        return [Source(Loss.of_outages(share, loss.outages.mean_ms)) for share in shares]
    if not loss.to_bad:
        return [Source(loss, tuple(max(each, raised) for each in least))]
    # Such a model's tail comes from whole bursts. Long ones must be fewer, or all would time out.
    root = math.sqrt(loss.to_good)
    bursts = tuple(max(each * root - loss.to_bad, 0.0) for each in _LEAST_IN_BURSTS)
    return [Source(loss, bursts=bursts) if max(bursts) else Source(loss)]


def draw(components: Sequence[Component], strata: int, random: Random) -> list[Drawn]:
    """Return two independent patterns from each of so many strata of equal probability.

    All patterns lie along the interval from 0 to 1, and each takes as much room as its probability.
    """
    points = sorted((number // 2 + random.random()) / strata for number in range(2 * strata))
    if components[0].sources[0].loss.outages:
        drawn = [_first_outage(components, point) for point in points]
    else:
        drawn = _heads(components, points, random) if points else []
    # Which of a stratum's two comes first must say nothing about them.
    return [each for i in range(strata) for each in random.sample(drawn[2 * i : 2 * i + 2], 2)]


def _first_outage(components: Sequence[Component], point: float) -> Drawn:
    """Patterns are ordered by their component, and then by the start of the first outage."""
    for component in components:
        if point < component.share:
            break
        point -= component.share
    outages = component.sources[0].loss.outages
    assert outages
    later = max(1 - point / component.share, 1e-12)  # the chance that it starts later still
    if later >= 1 - outages.share:
        return Drawn("", "", component, 0.0)
    between_ms = outages.mean_ms * (1 - outages.share) / outages.share
    return Drawn("", "", component, between_ms * math.log((1 - outages.share) / later))


def _heads(components: Sequence[Component], points: list[float], random: Random) -> list[Drawn]:
    """Patterns are ordered by the fate of the first packet up, the first down, the second up..."""
    strata = len(points) // 2
    start = [
        _Posterior(each, each.share, (each.sources[0].loss.bad, each.sources[1].loss.bad))
        for each in components
    ]

    def descend(
        fates: str, posteriors: list[_Posterior], low: float, own: range
    ) -> Iterator[Drawn]:
        masses = [posterior.mass for posterior in posteriors]
        # Within one stratum a point is uniform, so the rest of its pattern is a plain draw.
        within_one = int(low * strata) == int((low + sum(masses)) * strata)
        if within_one or len(fates) == 2 * HEAD_PACKETS:
            for posterior in random.choices(posteriors, masses, k=len(own)):
                yield _finish(fates, posterior, random)
            return
        sent = [posterior.after(len(fates), False) for posterior in posteriors]
        lost = [posterior.after(len(fates), True) for posterior in posteriors]
        split = low + sum(posterior.mass for posterior in sent)
        first_lost = bisect_left(points, split, own.start, own.stop)
        if first_lost > own.start:
            yield from descend(fates + "0", sent, low, range(own.start, first_lost))
        if first_lost < own.stop:
            yield from descend(fates + "1", lost, split, range(first_lost, own.stop))

    return list(descend("", start, 0.0, range(len(points))))


def _finish(fates: str, posterior: _Posterior, random: Random) -> Drawn:
    sides = []
    for side, source in enumerate(posterior.component.sources):
        own, is_bad = fates[side::2], random.random() < posterior.bad[side]
        for packet in range(len(own), HEAD_PACKETS):
            is_bad = random.random() < source.bad_at(packet, is_bad)
            own += "1" if random.random() < source.chances(packet)[is_bad] else "0"
            is_bad ^= random.random() < (source.loss.to_good if is_bad else source.loss.to_bad)
        sides.append(own)
    return Drawn(sides[0], sides[1], posterior.component)
