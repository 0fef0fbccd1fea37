"""The keys that hold for a whole experiment."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainValidator

from pqshake.common.resources import resource
from pqshake.model import target as targets
from pqshake.model import units
from pqshake.model.factors import Key
from pqshake.model.target import Target

PATTERNS_LIMIT = 100_000


def _span(least_ms: float, most_ms: float) -> PlainValidator:
    return PlainValidator(lambda v: units.within(units.milliseconds(v), least_ms, most_ms, "ms"))


def _prose(value: object) -> str:
    return " ".join(str(value).split())


def _template(value: object) -> str:
    return units.choice(value, tuple(sorted(p.stem for p in resource("reports").glob("*.Rmd"))))


def _margin(value: object) -> tuple[float, float]:
    parts = units.clean(value).casefold().split(" or ")
    times = [units.milliseconds(part) for part in parts if not part.endswith("%")]
    shares = [units.percent(part) for part in parts if part.endswith("%")]
    return max(times, default=0.0), max(shares, default=0.0)


class Options(BaseModel):
    """The keys that hold for a whole experiment. Times are in milliseconds."""

    model_config = ConfigDict(frozen=True)

    title: Annotated[
        str,
        PlainValidator(_prose),
        Key(
            "The title of the report.",
            example='"Hybrids on LTE"',
            default="the file's name",
            holds="text",
        ),
    ] = ""
    description: Annotated[
        str,
        PlainValidator(_prose),
        Key(
            "A sentence that the report and `pqshake list experiments` show with the title.",
            example='"What our users would see."',
            holds="text",
        ),
    ] = ""
    samples: Annotated[
        int,
        PlainValidator(lambda v: units.whole(v, 1, 10_000_000)),
        Key(
            "How many connections are measured in each cell. A confidence interval for the 95th"
            " percentile needs 72 samples, and one for the 99th needs 368.",
            example="500",
        ),
    ] = 100
    patterns: Annotated[
        int,
        PlainValidator(lambda v: units.whole(v, 0, PATTERNS_LIMIT)),
        Key(
            "How many trials with [chosen losses](tail.md) each arm makes on each link, beside"
            " the samples. They serve every loss rate, and make the estimates of the tail far"
            " more precise.",
            example="1000",
        ),
    ] = 0
    pattern_loss: Annotated[
        float,
        PlainValidator(lambda v: units.within(units.percent(v), 0, 50, "%")),
        Key(
            "Makes [most patterns](tail.md#choosing-the-patterns) lose early packets at least this"
            " often. That suits 1,000 patterns or more, and loss of several percent.",
            example='"16%"',
            default="none",
        ),
    ] = 0
    slower_than: Annotated[
        tuple[float, ...],
        _span(0.001, 600_000),
        Key(
            "Reports the share of connections that are [slower than each time](tail.md). This"
            " list is no sweep.",
            example='["300ms", "1s"]',
            default="none",
        ),
    ] = ()
    seed: Annotated[
        int,
        PlainValidator(lambda v: units.whole(v, 0, 2**63 - 1)),
        Key(
            "Decides the order of the trials and every packet loss. The same seed gives the same"
            " ones.",
            example="7",
        ),
    ] = 1
    deadline: Annotated[
        float,
        _span(1, 600_000),
        Key(
            "A connection that takes longer than this in all is recorded as a timeout. It may be"
            " up to 10 minutes. With a `page`, the default is 60 s.",
            example='"30s"',
            default='`"10s"`',
        ),
    ] = 10_000.0
    duration: Annotated[
        float | None,
        _span(10, 86_400_000),
        Key(
            "How long each cell is kept under its [`load`](load.md). It takes the place of"
            " `samples`.",
            example='"5min"',
        ),
    ] = None  # of each cell under `load`
    ramp: Annotated[
        bool,
        PlainValidator(units.switch),
        Key(
            "Climbs the list in `load` until the server falls behind, to find its"
            " [capacity](load.md#capacity).",
            example="true",
        ),
    ] = False
    target: Annotated[
        Target | None,
        PlainValidator(targets.parse),
        Key(
            "Measures [a server of your own](load.md) over the real network. The path is optional.",
            example='"tls.example.org:443/health"',
        ),
    ] = None
    margin: Annotated[
        tuple[float, float],
        PlainValidator(_margin),
        Key(
            "A difference within this margin is called [negligible](statistics.md). Give a time,"
            " a share of the baseline, or both, in which case the larger applies.",
            example='"10ms"',
            default='`"1ms or 5%"`',
        ),
    ] = (1.0, 5.0)  # ms, percent
    traffic: Annotated[
        float | None,
        PlainValidator(lambda v: units.within(units.per_second(v), 0.01, 100_000_000, "/s")),
        Key(
            "Your servers' new connections a second. The report then gives [the"
            " bill](pages.md#the-bill): the cores and the bytes a month that each arm adds.",
            example='"5000/s"',
        ),
    ] = None
    report: Annotated[
        str,
        PlainValidator(_template),
        Key(
            "The [template](reports.md) in `reports/` that makes the report.", example='"capacity"'
        ),
    ] = "default"
    cpu_rounds: Annotated[
        int,
        PlainValidator(lambda v: units.whole(v, 1, 1000)),
        Key(
            "How many times each arm's CPU time is measured, with the arms taking turns. From"
            " five rounds on, a report over all users gives the [change in the server's CPU"
            " time](migration.md#server-cpu). With `traffic`, the default is 20.",
            example="10",
        ),
    ] = 1
