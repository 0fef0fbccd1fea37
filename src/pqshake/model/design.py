"""Which factor columns a run has, and the `design` entry of its `run.json`."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from pqshake.model import causes, mix
from pqshake.model.arm import CORE_COLUMNS, SIDE_STACKS, Arm
from pqshake.model.columns import COLUMNS
from pqshake.model.experiment import Experiment
from pqshake.model.network.model import Network

_CORE_NETWORK = ("delay_ms", "loss", "loss_pct", "rate_kbit")
_MEASURES = ("client_port", "client_cpu_ms", "link_late_ms", "held_ms", "first_byte_ms")
_OF_FLIGHTS = (
    *("round_trips", "flight_bytes", "spare_bytes", "flight_limit", "computing_ms", "sending_ms"),
)
_COLUMN_OF = {"response": "response_bytes", "padding": "padding_bytes", "resumed": "resumed_pct"}
_OF_PAGES = ("document_ms", "connections", "waterfall")
_OF_PATTERNS = (
    *("pattern", "pattern_set", "pattern_packets_up", "pattern_packets_down"),
    *("pattern_handshake_up", "pattern_handshake_down", "pattern_gaps"),
)
_DERIVED = ("_pct", "_burst")


def _in_use(
    rows: Iterable[Mapping[str, object]], default: Mapping[str, object], core: Iterable[str]
) -> list[str]:
    used = {key for row in rows for key, value in row.items() if value != default[key]}
    return list(dict.fromkeys([*core, *(key for key in default if key in used)]))


class Design:
    """The core columns, and any other factor that leaves its default."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment

    @cached_property
    def arm_columns(self) -> list[str]:
        """The columns that tell arms apart."""
        arms = self._experiment.arms
        used = _in_use((arm.columns() for arm in arms), Arm().columns(), CORE_COLUMNS)
        # One column is enough for the stacks, unless some arm has two.
        stack_columns = ("stack",) if all(arm.stack for arm in arms) else SIDE_STACKS
        replaced = (stack_columns if key == "stack" else (key,) for key in used)
        kept = (key for keys in replaced for key in keys)
        return [
            key for key in dict.fromkeys(kept) if key in stack_columns or key not in SIDE_STACKS
        ]

    @cached_property
    def network_columns(self) -> list[str]:
        """The columns that describe networks."""
        rows = (
            network.columns(*ends)
            for network in self._experiment.networks
            for ends in network.pairs
        )
        target = ["target"] if self._experiment.options.target else []
        return _in_use(rows, Network.of({}).columns(), _CORE_NETWORK) + target

    @property
    def columns(self) -> list[str]:
        """The header of `trials.csv`."""
        late = ["late_ms"] if "load_per_s" in self.network_columns else []
        extra = [*self.arm_columns, *self.network_columns, *_MEASURES, *late]
        extra += () if self._experiment.is_local else _OF_FLIGHTS
        extra += _OF_PAGES if "page" in self.arm_columns else ()
        extra += ["resumed_connections"] if "resumed_pct" in self.arm_columns else []
        extra += _OF_PATTERNS if self._experiment.options.patterns else ()
        return list(dict.fromkeys([*COLUMNS, *extra]))

    @property
    def defaults(self) -> dict[str, object]:
        """The columns that tell trials apart, with their values in a run that lacks them."""
        usual = Arm().columns() | Network.of({}).columns()
        factors = {key: usual.get(key) for key in (*self.arm_columns, *self.network_columns)}
        return factors | dict.fromkeys(_OF_PATTERNS if self._experiment.options.patterns else ())

    def arm_values(self, arm: Arm) -> dict[str, object]:
        """Return an arm's values in the columns in use."""
        columns = arm.columns()
        return {key: columns[key] for key in self.arm_columns}

    def network_values(self, network: Network, *ends: str) -> dict[str, object]:
        """Return a network's values in the columns in use. A real one's are unknown."""
        columns: dict[str, object]
        if target := self._experiment.options.target:
            columns = {"load_per_s": network.load, "target": str(target)}
        else:
            columns = network.columns(*ends)
        return {key: columns.get(key) for key in self.network_columns}

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the arms, such as what is only modelled."""
        arms = (arm for arm in self._experiment.arms if not arm.why_unsupported())
        return list(dict.fromkeys(note for arm in arms for note in arm.notes()))

    def describe(self) -> dict[str, Any]:
        """Return what a report needs to know about the experiment."""
        experiment = self._experiment
        options = experiment.options
        baseline = Arm.model_construct(None, **experiment.baseline).columns()
        named = {_COLUMN_OF.get(key, key) for key in experiment.baseline}
        labelled = experiment.labelled_settings
        network = [key for key in self.network_columns if not key.endswith(_DERIVED)]
        for key in ("stack", *SIDE_STACKS):
            if key in experiment.baseline:
                same = {"stack", key} if key in SIDE_STACKS else {key, *SIDE_STACKS}
                baseline |= dict.fromkeys(same, experiment.baseline[key])
                named |= same
        return {
            "arm_factors": [*self.arm_columns, *labelled],
            "network_factors": [key for key in network if key not in labelled],
            "baseline": {key: baseline[key] for key in self.arm_columns if key in named},
            "arms": [self.arm_values(arm) for arm in experiment.arms],
            "modelled": [list(arm.modelled()) for arm in experiment.arms],
            "deadline_ms": options.deadline,
            "samples": max(map(experiment.samples_of, experiment.networks)),
            "paired": experiment.paired,
            "ramp": options.ramp,
            "margin_ms": options.margin[0],
            "margin_pct": options.margin[1],
            "report": options.report,
            **({"slower_than_ms": list(options.slower_than)} if options.slower_than else {}),
            "protocols": {arm.protocol: arm.spec.describe() for arm in experiment.arms},
            "cause_kinds": causes.describe(),
            **self._question(),
        }

    def _question(self) -> dict[str, object]:
        """Return the entries for what the experiment asks, beside the times."""
        experiment = self._experiment
        weights = {name: share for name, share in experiment.weights.items() if share}
        weighted = (network for network in experiment.networks if network.link.preset in weights)
        swept = mix.swept_columns(weighted, experiment.labelled_settings)
        budget = [{"statistic": key, **limit._asdict()} for key, limit in experiment.budget.items()]
        needs = [arm.clients_need for arm in experiment.arms]
        entries = {
            "weights": weights,
            "mix_factors": swept,
            "budget": budget,
            "traffic_per_s": experiment.options.traffic,
            "clients_need": any(needs) and needs,
        }
        return {key: value for key, value in entries.items() if value}
