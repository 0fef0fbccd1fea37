"""An arm: what is compared. Each field is a key of the experiment file and a factor."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from pqshake import algorithms, units

PROTOCOLS = ("tls", "quic", "quic-nginx", "openvpn")

# The columns that every row has. The others appear when an arm departs from their default.
CORE_COLUMNS = ("protocol", "group", "signature", "auth")


class Arm(BaseModel):
    """One protocol with its algorithms and options.

    Validators get the folder of the experiment file as `info.context["base"]`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    protocol: Annotated[str, BeforeValidator(lambda v: units.choice(v, PROTOCOLS))] = "tls"
    group: Annotated[str, BeforeValidator(lambda v: algorithms.group(v).name)] = "x25519"
    signature: Annotated[str, BeforeValidator(lambda v: algorithms.signature(v).name)] = "ed25519"
    auth: Annotated[str, BeforeValidator(lambda v: units.choice(v, ("server", "mutual")))] = (
        "server"
    )
    response: Annotated[int, BeforeValidator(units.size_bytes)] = 0

    @staticmethod
    def expand(key: str, value: object) -> list[object]:
        """Return the values that one written value stands for: a selector names several."""
        if key == "group":
            return [found.name for found in algorithms.select_groups(str(value))]
        if key == "signature":
            return [found.name for found in algorithms.select_signatures(str(value))]
        return [value]

    def columns(self) -> dict[str, object]:
        """Return the arm's factor columns in the results."""
        return {
            "protocol": self.protocol,
            "group": self.group,
            "signature": self.signature,
            "auth": self.auth,
            "response_bytes": self.response,
        }

    def needs(self) -> set[str]:
        """Return what must be installed for the arm's algorithms."""
        return {*algorithms.group(self.group).needs, *algorithms.signature(self.signature).needs}

    @property
    def must_fail(self) -> bool:
        """Whether the arm is a negative control, whose failures are its results."""
        return False
