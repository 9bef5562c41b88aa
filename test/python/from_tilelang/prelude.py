"""What these tests share. Importing it skips them where TileLang is missing, except in CI."""

import importlib
import os

import pytest

_load = importlib.import_module if os.environ.get("TILE_REQUIRE_ORACLES") else pytest.importorskip
T, torch = _load("tilelang.language"), _load("torch")
compile = importlib.import_module("tile_opt.tilelang").compile
close = torch.testing.assert_close


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)
