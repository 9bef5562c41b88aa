"""Compares a function of tile_opt.ops, and its gradients, with the same in float64."""

import pytest

import tile_opt as t

TARGETS = ["sm_80", "sm_90a", "sm_100a"]


@pytest.fixture(scope="session")
def ops(torch):
    return t.ops


@pytest.fixture(params=[*TARGETS, pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, torch):
    """Each chip on the simulator, and then the GPU."""
    if request.param == "cuda":
        with torch.device("cuda"):
            yield request.param
    else:
        with t.options(target=request.param):
            yield request.param


@pytest.fixture
def normal(torch):
    """The same numbers on every device, so that a GPU and the simulator can be compared."""
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.bfloat16, scale=1: (torch.randn(shape, device="cpu") * scale).to(
        torch.get_default_device(), dtype
    )


@pytest.fixture(autouse=True)
def poisoned_memory(torch, monkeypatch):
    """Fresh tensors hold NaN, so that an element which no kernel writes shows."""

    def poisoning(allocate):
        def poisoned(*arguments, **options):
            fresh = allocate(*arguments, **options)
            return fresh.fill_(torch.nan) if fresh.is_floating_point() and fresh.itemsize > 1 else fresh

        return poisoned

    for name in ("new_empty", "new_empty_strided"):
        monkeypatch.setattr(torch.Tensor, name, poisoning(getattr(torch.Tensor, name)))


@pytest.fixture(scope="session")
def assert_near(torch):
    units = {torch.bfloat16: 2**-7, torch.float16: 2**-10, torch.float32: 2**-19}

    def check(got, want, dtype=None, slack=1, what="result"):
        """Within a rounding or two of each element, or of a typical one where terms cancel."""
        assert got.shape == want.shape, what
        typical = want.square().mean().sqrt()
        assert want.numel() == 0 or typical > 0, what
        allowed = slack * units[dtype or got.dtype] * (want.abs() + typical)
        excess = ((got.double() - want).abs() / allowed).nan_to_num(torch.inf)
        assert (excess <= 1).all(), (
            f"{what}: {int((excess > 1).sum())} are off, by up to {excess.max():.3g} tolerances"
        )

    return check


@pytest.fixture(scope="session")
def compare(torch, assert_near):
    def check(function, reference, *tensors, backward=True, slack=1):
        ours = [x.detach().requires_grad_(backward and x.is_floating_point()) for x in tensors]
        exact = [
            x.detach().double().requires_grad_(backward) if x.is_floating_point() else x for x in tensors
        ]
        got, want = function(*ours), reference(*exact)
        assert_near(got, want, tensors[0].dtype, slack)
        if backward:
            gradient = torch.randn_like(want, device="cpu").to(got)
            got.backward(gradient)
            want.backward(gradient.double())
            for position, (x, y) in enumerate(zip(ours, exact, strict=True)):
                if x.requires_grad:
                    assert_near(x.grad, y.grad, tensors[0].dtype, slack, f"gradient {position}")
        return got

    return check


@pytest.fixture
def forced(ops):
    """Within it, an operator runs its first variant that has these settings and pins."""
    from tile_opt.ops._launch import _handlers, intercepted

    def force(name, **wanted):
        outer = _handlers[-1]

        def run(launch):
            if launch.operator.name != name:
                return outer(launch)
            described = [{**variant["settings"], **variant["pins"]} for variant in launch.operator.variants]
            launch.run(next(i for i, found in enumerate(described) if wanted.items() <= found.items()))

        return intercepted(run)

    return force
