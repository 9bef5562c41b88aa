"""The parts of bench/ops_*.py that need no GPU, and on a GPU every variant."""

import importlib
import math
import xml.etree.ElementTree as xml

import pytest


@pytest.fixture
def bench(ops, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "bench")
    return lambda name: importlib.import_module(f"ops_{name}")


def test_sizes_follow_from_the_seed(bench):
    draw = bench("session").drawn_cases
    assert len(draw([], 0)) == 126 and draw([], 0) == draw([], 0)
    assert draw(["linear"], 1) == draw([], 1)[:40] != draw(["linear"], 2)


def test_a_wrong_or_unwritten_element_is_found(bench, torch, normal):
    mismatch, want = bench("session").mismatch, normal(100, 100).float()
    assert mismatch([want.bfloat16()], [want]) is None
    for wrong in (torch.nan, 9):
        got = want.clone()
        got[3, 4] = wrong
        assert "far off in 1 elements" in mismatch([got], [want])


def test_the_summary_leaves_out_failed_and_tuned_sizes(bench):
    timed = [{"ratio": ratio, "tuned": ratio == 9} for ratio in (0.5, 8, 9)]
    table = bench("main").summary(
        [{"suite": "linear", **result} for result in [*timed, {"problem": "wrong"}]]
    )
    assert table.endswith("| linear | cuBLAS | 2 of 4 | 2.00x (1.03x) | 0.50x (0.90x) |")


def test_the_plot(bench):
    picture = xml.fromstring(bench("plot").ratio_against_m([(1, 0.9), (128, 1.0), (16384, 1.1)], "A <card>"))
    dots = [(float(dot.get("cx")), float(dot.get("cy"))) for dot in picture.findall("{*}circle")]
    assert dots == [(48, 312), (360, 180), (672, 48)]


def test_a_fit_finds_the_constants_that_made_the_times(bench):
    refit = bench("refit")
    source = refit.CONSTANTS_FILE.read_text()
    start = refit.constants_in(source)
    true = start | {"launch": 7, "nextLaunch": 0.9}
    costs = refit.Formulas([["add", "launch", "work"], ["add", "launch", "nextLaunch", ["div", "work", 2]]])
    samples = [refit.Sample({"work": work}, costs, costs(true | {"work": work})) for work in (1, 3, 10, 40)]
    found = refit.fit(samples, start)
    assert found == pytest.approx(true, rel=0.1)
    assert max(refit.losses(samples, start)) > 1 == max(refit.losses(samples, found))
    assert refit.constants_in(refit.with_constants(source, true)) == true


@pytest.mark.gpu
def test_every_variant(bench):
    with bench("session").on_gpu():
        assert bench("main").check([])


@pytest.mark.gpu
def test_a_size_of_each_suite_is_right_and_timed(bench):
    session = bench("session")
    with session.on_gpu():
        for case in {case.suite: case for case in session.drawn_cases([], 0)}.values():
            result = bench("main").measure(case, runs=3)
            assert math.isfinite(result.get("ratio", math.nan)), (case, result)
