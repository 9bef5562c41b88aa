"""Helpers, scalars, branches, gathers, scatters and atomics, on NumPy arrays."""

import numpy as np

import tile_opt as t


@t.jit
def normalized(x: t.Tile) -> t.Tile:
    return x * t.rsqrt((x * x).mean(axis=1, keepdims=True) + 1e-6)


@t.jit
def route(
    X: t.Buffer, source: t.Buffer, target: t.Buffer, Y: t.Buffer, moved: t.Buffer, *, ROWS: int = 16
) -> None:
    """Y[target[i]] += normalized(X[source[i]]) wherever target[i] >= 0. `moved` counts those rows."""
    for i in t.grid(source.shape[0], step=ROWS, warps=4):
        exists = i + t.arange(ROWS) < source.shape[0]
        rows = t.where(exists, target[i : i + ROWS], -1)
        count = (rows >= 0).sum()
        if count > 0:
            # Row -1 lies outside Y, so what goes there is dropped.
            Y.at[rows, :].atomic_add(normalized(X[source[i : i + ROWS], :]))
            moved.at[0].atomic_add(count)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x, y, moved = (
        rng.standard_normal((50, 96), np.float32),
        np.zeros((7, 96), np.float32),
        np.zeros(1, np.int32),
    )
    source, target = rng.integers(0, 50, 100), rng.integers(-1, 7, 100)
    with t.options(target="sm_100a"):
        route(x, source, target, y, moved)
    want, kept = np.zeros_like(y), target >= 0
    np.add.at(want, target[kept], (x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6))[source[kept]])
    np.testing.assert_allclose(y, want, atol=1e-4)
    assert moved[0] == kept.sum()
