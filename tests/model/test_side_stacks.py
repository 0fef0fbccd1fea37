"""How `stack`, `client_stack` and `server_stack` combine, in arms and in columns."""

import pytest

from pqshake.model import experiment
from pqshake.model.arm import Arm
from pqshake.model.design import Design

NEWER = "openssl-3.5"


def described(*overrides):
    return Design(experiment.load("loss", ["group=x25519", "hello=minimal", *overrides])).describe()


def test_stack_sets_each_side_that_has_none_of_its_own():
    assert Arm(stack=NEWER) == Arm(client_stack=NEWER, server_stack=NEWER)
    mixed = Arm(stack=NEWER, client_stack="oqs")
    assert (mixed.stack, mixed.client_stack, mixed.server_stack) == ("", "oqs", NEWER)


@pytest.mark.parametrize(
    ("override", "columns"),
    [
        ("stack=oqs", []),
        (f"stack=oqs,{NEWER}", ["stack"]),
        (f"client_stack=oqs,{NEWER}", ["client_stack", "server_stack"]),
    ],
)
def test_the_sides_get_columns_only_if_some_arm_has_two_stacks(override, columns):
    assert described(override)["arm_factors"][4:] == columns


def test_a_baseline_stack_names_the_columns_in_use():
    mixed = described(f"server_stack=oqs,{NEWER}", "baseline.stack=oqs")["baseline"]
    assert (mixed["client_stack"], mixed["server_stack"]) == ("oqs", "oqs")
    alike = described(f"stack=oqs,{NEWER}", f"baseline.client_stack={NEWER}")["baseline"]
    assert alike["stack"] == NEWER


def test_both_sides_must_have_the_algorithms():
    assert Arm(group="bikel1", server_stack=NEWER).why_unsupported() == f"{NEWER} has no bikel1"


def test_only_a_protocol_with_parts_can_mix_stacks():
    assert Arm(protocol="http3", client_stack=NEWER).why_unsupported() is None
    assert (
        "tls, http2, http3 run on any"
        in Arm(protocol="openvpn", client_stack=NEWER).why_unsupported()
    )
