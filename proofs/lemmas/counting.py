"""The algebra inside the counting and probability arguments. A power such as 2ʰ is a variable here.

On paper: those arguments themselves, which docs/claims.md gives under B9 to B14 and C9.
"""

from exactann.clarkson import formulas
from exactann.lemmas import Statement, equal, exact, lemma


@lemma()
def guarded_doubling_is_slow(p: Statement) -> None:
    """A doubling that passes the guard multiplies the total weight by at most 1 + 1/(2c)."""
    total, violators, c = p.positive(total=8, violators=1, c=2)
    p.given(formulas.guard(violators, total, c) >= 0)
    p.show(total + violators <= total * (1 + 1 / (2 * c)))


@lemma()
def doublings_are_few(p: Statement) -> None:
    """If 2^(k/c) ≤ n·e^(k/(2c)), then k ≤ `doubling_bound` = 5.2·c·ln n. It takes ln 2 ≥ 0.693."""
    k, c, log_n, log_2 = p.positive(k=1, c=1, log_n=1, log_2="7/10")
    p.given(log_2 >= exact("0.693"), k / c * log_2 <= log_n + k / (2 * c))
    p.show(k <= formulas.doubling_bound(c, log_n))


@lemma()
def long_path_step(p: Statement) -> None:
    """Markov's bound on at most h heads in 5h fair flips is (4·(5/8)⁵)ʰ, and it more than halves with each h."""
    bound, halves = p.positive(bound=1, halves=1)
    mean = (1 + exact("1/4")) / 2  # of 4^(−heads), for one flip
    p.given(bound <= halves)
    p.show(bound * 4 * mean**5 < halves / 2)


@lemma()
def scans_are_few(p: Statement) -> None:
    """With at most h levels, and at most 5h levels and closer sites together, `scan_bound` is at most 6h."""
    levels, closer, h = p.nonnegative(levels=1, closer=4, h=1)
    p.given(levels <= h, levels + closer <= 5 * h)
    p.show(equal(formulas.scan_bound(levels, [closer]), 2 * levels + closer))
    p.show(formulas.scan_bound(levels, [closer]) <= 6 * h)


@lemma()
def union_bound(p: Statement) -> None:
    """With 2ʰ ≥ n^(2d+1+C), the chance (n+1)·2^(−h) for each of n^(2d) cells sums to at most 2·n^(−C)."""
    n, cells, n_to_C, two_to_h = p.positive(n=2, cells=4, n_to_C=2, two_to_h=16)
    p.given(n >= 1, two_to_h >= cells * n * n_to_C)
    p.show(cells * (n + 1) / two_to_h <= 2 / n_to_C)


@lemma()
def arrangement_step(p: Statement) -> None:
    """The m-th plane adds at most as many cells as m − 1 planes make in d − 1 dimensions, so m planes make at most
    (m+1)ᵈ. For the bisectors of n sites, m + 1 ≤ n²."""
    n, m, before, added, old_power, new_power = p.positive(n=3, m=3, before=4, added=3, old_power=3, new_power=4)
    p.given(old_power <= new_power)  # m and m + 1, to the power d − 1
    p.given(before <= m * old_power, added <= old_power, n >= 1)
    p.show(before + added <= (m + 1) * new_power)
    p.show(n * (n - 1) / 2 + 1 <= n**2, (n - 1) ** 2)
