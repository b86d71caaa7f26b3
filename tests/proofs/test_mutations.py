"""A mistake in the package must break a lemma. Each is planted in the shipping function or constant."""

import importlib
import inspect
import re
import types

import pytest

from proofs.runner import catalogue, judge

# (function, its text, the mistake, the lemma that breaks)
IN_FUNCTIONS = [
    ("predicates.formulas.alpha", "1 - 1 / (1 + eps) ** 2", "2 * eps", "lifting_is_exact"),
    ("predicates.formulas.lifted", "- 2 * dot", "+ 2 * dot", "lifting_is_exact"),
    ("predicates.formulas.by_berkowitz", "(power + 1)", "power", "determinant_is_laplace"),
    ("predicates.formulas.cone_margin", "(1 - sin2)", "sin2", "cone_margin_is_the_angle"),
    ("arithmetic.filter.product_error", "(b + b_error)", "b", "filter_multiplies"),
    ("arithmetic.filter.sum_error", " + u * size", "", "filter_adds"),
    ("arithmetic.filter.padded", "(error + floor)", "error", "filter_loads"),
    ("predicates.signs._filter_block", "value[i] > error[i]", "value[i] > 0", "filter_sign_is_right"),
    ("arithmetic.bounds.gamma", " / (1 - n * u)", "", "gamma_step"),
    ("arithmetic.bounds.square_error", "d + 2", "d + 1", "square_of_one_axis"),
    ("arithmetic.bounds.pruning_error", "d + 14", "d + 4", "pruning_slack_is_ample"),
    ("arithmetic.bounds.separation", " / (1 - error)", "", "separation_orders"),
    ("arithmetic.bounds.pruning_threshold", "(square + FLOOR) * slack", "square * slack", "threshold_is_safe"),
    ("arithmetic.bounds.pruning_threshold", "2 * input_error", "input_error", "threshold_is_safe"),
    ("arithmetic.bounds.eps_factor", "** 2", "** 3", "eps_factor_is_safe"),
    ("arithmetic.bounds.input_error_at", "2 * abs(x)", "abs(x)", "input_error_covers_high_parts"),
    ("arithmetic.double_double.usable_error", "2 * x.error <=", "x.error / 2 <=", "high_parts_are_near"),
    ("arithmetic.double_double.add", " + abs(also_dropped)", "", "double_double_add"),
    ("arithmetic.double_double.multiply", " + b.error * abs(a.high)", "", "double_double_multiply"),
    ("arithmetic.double_double.multiply", "underflows(a.high, b.high) | ", "", "double_double_multiply_doubles"),
    ("arithmetic.double_double.sign", "2 * a.error", "a.error", "double_double_sign"),
    ("arithmetic.double_double.clearly_less", " + 2 * (a.error + b.error)", "", "clearly_less_is_less"),
    ("arithmetic.double_double.rounded_up", "abs(a.low) > a.error", "abs(a.low) > 0", "double_double_is_rounded_up"),
    ("search.scan.grids.cross_margin", "2 * a + a * a", "a + a * a", "score_brackets_the_key"),
    ("search.scan.grids.square_margin", "10 * u", "5 * u", "score_brackets_the_key"),
    ("search.scan.grids.grid_error", "2 * STEPS", "4 * STEPS", "the_grid_is_near"),
    ("metrics.angular.plus_product", "(abs(small) + abs(low))", "abs(low)", "compensated_step"),
    ("metrics.angular.closed", " + FLOOR", "", "compensated_sum_is_enclosed"),
    ("search.scan.grids.gap_slack", "33 / 32", "65 / 64", "score_brackets_the_distance"),
    ("search.scan.grids.ball_threshold", "(1 + square)", "square", "no_score_in_a_ball_is_past_its_threshold"),
    ("search.scan.forms.widened", "length * (1 + error)", "length", "gap_interval_holds"),
    ("search.scan.forms.widened_product", "error * size + FLOOR", "error * size", "product_interval_holds"),
    ("chan.formulas.widest_sine2", "2 * eps", "4 * eps", "planes_inequality"),
    ("chan.formulas.covering_margin", "(d - 1)", "(d - 2)", "cones_cover"),
    ("chan.formulas.frame_vectors", "-squared_norm", "squared_norm", "frame_step"),
    ("chan.formulas.grid_error", "d * step", "d * step / 2", "plane_grid_is_measured"),
    ("chan.formulas.held_size", "4 * d", "2 * d", "planes_hold_the_nearest_site"),
    ("chan.formulas.plane_extent", "3 * d", "2 * d", "places_are_in_the_square"),
    ("delaunay.hierarchy.earliness", " * squared_norm(first)", "", "exit_is_the_way_out"),
    ("chan.formulas.zorder_factor2", "4 * shifts", "2 * shifts", "zorder_factor"),
    ("chan.formulas.report_radius", " * 15 / 16", "", "range_query_is_right"),
    ("chan.formulas.search_factor", " * 7 / 8", "", "search_is_within_eps"),
    ("chan.formulas.remote_margin", "8 * d", "d", "remote_query_takes_any_site"),
    ("clarkson.formulas.default_step", "eps / 2", "eps / 3", "two_moves_gain"),
    ("clarkson.formulas.cap_height", "weight**2", "weight", "cap_is_safe"),
    ("clarkson.formulas.slice_ratio", "(1 + weight / step_weight) / 2", "weight * 3 / (weight * 2)", "slice_has_a_gap"),
    (
        "clarkson.formulas.multiplier_terms",
        "weight - step_weight",
        "weight + step_weight",
        "multiplier_terms_are_those",
    ),
    ("clarkson.formulas.doubling_bound", "26 * c", "25 * c", "doublings_are_few"),
    ("clarkson.packed.gain_bounds", "size + square", "size + size", "gain_is_bracketed"),
    ("clarkson.packed.gain_error", "2 * d + 10", "d + 10", "gain_error_is_ample"),
    ("clarkson.packed.distance_bounds", "size * UNIT", "distance * UNIT", "distance_is_bracketed"),
    ("clarkson.packed.length_ratios", " * (1 + 4 * u)", "", "only_some_lengths_gain"),
    ("oracle.tolerance.allowance", "(1 + stretch) *", "2 *", "allowance_is_exact"),
]

IN_CONSTANTS = [
    ("arithmetic.bounds.FLOOR", 2.0**-1000, "constants_are_ieee"),
    ("arithmetic.double_double.TALLY_SLACK", 1.0, "double_double_add"),
    ("arithmetic.double_double.CLEAR_GAP", 2.0**-53, "clearly_less_is_less"),
    ("arithmetic.roots.ROOT_ERROR", 2.125, "root_is_rounded_up"),
    ("delaunay.hierarchy.CORNERS", ((-2, -2), (8, -2), (-2, 8)), "corners_are_never_nearest"),
    ("delaunay.hierarchy.SLACK", 1 + 2.0**-51, "walk_slack_is_ample"),
    ("predicates.signs._SLACK", 1 + 2.0**-52, "filter_multiplies"),
    ("search.scan.grids.MOST_BLUR", 2.0**-4, "gaps_on_the_grid_are_near"),
    ("search.scan.grids.MOST_GAPS", 2**17, "score_brackets_the_distance"),
    ("search.scan.grids.GREATEST_RADIUS", 2.0**50, "scores_stay_in_range"),
]


def located(path):
    module, name = f"exactann.{path}".rsplit(".", 1)
    return importlib.import_module(module), name


def assert_broken(lemma):
    verdict = judge(catalogue()[lemma], second_opinion=False)
    assert not verdict.ok
    assert re.search("no proof was found|is false|no case takes", verdict.method), "it must not merely crash"


@pytest.mark.parametrize(("path", "right", "wrong", "lemma"), IN_FUNCTIONS)
def test_a_mistake_in_a_function_breaks_its_lemma(path, right, wrong, lemma, monkeypatch):
    function = getattr(*located(path))
    function = getattr(function, "py_func", function)
    source = inspect.getsource(function)
    assert source.count(right) == 1
    constants = compile(source.replace(right, wrong), path, "exec").co_consts
    monkeypatch.setattr(function, "__code__", next(code for code in constants if isinstance(code, types.CodeType)))
    assert_broken(lemma)


@pytest.mark.parametrize(("path", "wrong", "lemma"), IN_CONSTANTS)
def test_a_mistake_in_a_constant_breaks_its_lemma(path, wrong, lemma, monkeypatch):
    monkeypatch.setattr(*located(path), wrong)
    assert_broken(lemma)
