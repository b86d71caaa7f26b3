"""Linear programming in rationals, on sparse rows, within a limit of work."""

from gmpy2 import mpq

from exactann.lemmas.checker import Unproved

MAX_WORK = 8 * 10**8  # for one goal: the entries that pivots change, weighted by their bits, and the terms drawn
_WORK_FOR_AN_ENTRY = 1000


class Budget:
    """Counts work and not seconds, so a lemma that checks on one machine checks on all."""

    def __init__(self, work: int = MAX_WORK) -> None:
        self.left = work

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Unproved("no proof was found within the limit of work")


def solve(forms: list[dict[int, mpq]], budget: Budget) -> dict[int, mpq]:
    """Weights x ≥ 0 that make the first form ≥ 1 and the rest ≥ 0, by the dual simplex method; or none."""
    rows = {-1 - i: {j: x for j, x in form.items() if x} for i, form in enumerate(forms)}
    values = dict.fromkeys(rows, mpq(0)) | {-1: mpq(-1)}
    costs = {j: mpq(1000 + j * j % 997) for j in forms[0]}  # uneven, so that ties are rare
    while True:
        short = [i for i in rows if values[i] < 0]
        if not short:
            return {j: x for j, x in values.items() if j >= 0 and x}
        leaving = min(short, key=lambda i: len(rows[i]))
        row, value = rows.pop(leaving), values.pop(leaving)
        ratios = [(costs.get(j, 0) / x, j) for j, x in row.items() if x > 0]
        if not ratios:
            return {}
        entering = min(ratios)[1]
        pivot = row.pop(entering)
        row, value = {j: -x / pivot for j, x in row.items()} | {leaving: 1 / pivot}, -value / pivot
        for i, other in [*rows.items(), (None, costs)]:
            if factor := other.pop(entering, 0):
                budget.spend(len(row) * (_WORK_FOR_AN_ENTRY + factor.denominator.bit_length()))
                for j, x in row.items():
                    other[j] = other.get(j, 0) + factor * x
                    if not other[j]:
                        del other[j]
                if i is not None:
                    values[i] += factor * value
        rows[entering], values[entering] = row, value
