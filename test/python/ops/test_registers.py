"""Attention lives at the edge of the register file, and the simulator does not see spills."""

import itertools
import warnings

import pytest

import tile_opt as t
from tile_opt._compiler import request

PLAIN = [
    (name, {"dim": dim, "causal": causal, **more})
    for name, more in [("attention_forward", {}), ("attention_backward", {"grouped": True})]
    for dim, causal in itertools.product((64, 128), (False, True))
]


@pytest.mark.parametrize(
    ("name", "parameters"), [*PLAIN, ("attention_backward", {"dim": 64, "grouped": True, "softcap": True})]
)
def test_no_variant_for_hopper_spills(name, parameters):
    identity = {"name": name, "parameters": parameters, "target": "sm_90a"}
    for variant in request("operatorChoice", identity | {"tuning": None})["variants"]:
        source = request("operatorSource", identity | {"variants": [variant | {"cost": 0}]})
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            t.load(source)._program.emit("python", ["sm_90a"], t._options.Options())
        assert [str(warning.message) for warning in said] == [], variant["settings"]
