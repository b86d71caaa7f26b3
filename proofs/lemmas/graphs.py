"""When floats decide that an entry of a list covers a rival, or a whole box of rivals, in an audit of a graph.

On paper: the count of roundings in a square, and the triangle inequality for the inputs' errors. The factor of |t|
may underflow; since |t| ≤ |b−t| + |b| and the step is limited, that loses less than one rounding of the larger side.
ratio²·|s−x|² − |t−x|² is concave on each axis for a ratio of at most 1, so it is least at an end.
"""

from exactann.arithmetic import bounds
from exactann.clarkson.containment import all_pairs
from exactann.lemmas import Statement, equal, exact, lemma, within
from proofs.machine import Machine, u, η

ERROR = exact(all_pairs.ERROR)


@lemma()
def table_roots_are_near(p: Statement) -> None:
    """The computed distance between two points of doubles is within ERROR/4, with a rounding to spare for underflow."""
    m = Machine(p)
    L, square = p.nonnegative(L=1, square=1)
    p.given(within(square - L**2, bounds.square_error(all_pairs.MAX_DIMENSION + 1, u) * L**2))
    root = m.sqrt(m.load(square)).value
    most, least = (1 + ERROR / 4) * L, (1 - ERROR / 4) * L
    p.have([root**2 <= most**2, least**2 <= root**2])
    p.show(root <= most, (root - most) * (root + most))
    p.show(least <= root, (least - root) * (least + root))


@lemma()
def table_entries_are_near(p: Statement) -> None:
    """A computed distance that is at least `resolution` is within ERROR of the distance between the true points."""
    L, root, truth, blur = p.nonnegative(L=1, root=1, truth=1, blur=0)
    p.given(within(root - L, ERROR / 4 * L), within(truth - L, blur))
    p.given(root >= (1 - 2 * u) * all_pairs.resolution(blur, ERROR))
    p.show(within(root - truth, ERROR * truth))


@lemma()
def whole_roots_stay_apart(p: Statement) -> None:
    """The rounded roots of two whole squares under the limit are in their true order."""
    m = Machine(p)
    x, y = p.nonnegative(x=1, y=2)
    p.given(x + 1 <= y, y <= all_pairs.EXACT_ORDER)
    a, b = (m.sqrt(m.load(square)).value for square in (x, y))
    p.have(a**2 < b**2)
    p.show(a < b, (a - b) * (a + b))


@lemma()
def margin_orders_sums(p: Statement) -> None:
    """Two sides of the rule, each made of table entries with 8 roundings, that are `clearly_less` are truly so."""
    m = Machine(p)
    A, B, left, right = p.nonnegative(A=1, B=2, left=1, right=2)
    p.given(within(left - A, (ERROR + 8 * u) * A + 2 * η), within(right - B, (ERROR + 8 * u) * B + 2 * η))
    m.assume(m.run(all_pairs.clearly_less, m.load(left), m.load(right)))
    p.show(A < B)


@lemma()
def lead_is_understated(p: Statement) -> None:
    """`lead`, with the error of a sum of four, is at most a fixed multiple of the true far² − near², but for underflow.

    Its arguments have had up to four roundings each."""
    m = Machine(p)
    F, N, far, near = p.nonnegative(F=2, N=1, far=2, near=1)
    p.given(far**2 <= (1 + 10 * u) * F**2 + η, near**2 >= (1 - 10 * u) * N**2)
    found = m.run(all_pairs.lead, m.load(far), m.load(near)).value
    p.show(found + 5 * u * (far**2 + 2 * near**2) <= (1 + 20 * u) * (F**2 - N**2) + 8 * η)


@lemma()
def one_multiplier_is_the_hint(p: Statement) -> None:
    """The multiplier of a hint leaves μν − |r|² = ((B − T − X)² − 4TX)/(4|t|²·κ′), for κ = 1 − α and κ′ = 1 − α′."""
    b2, t2, κ, κ1 = p.positive(b2=9, t2=4, κ="1/4", κ1=1)
    product = p.variable("product", 6)
    X, T, B = b2 - 2 * product + t2, κ * t2, κ1 * b2
    λ = (B + T - X) / (2 * t2 * κ1)
    μ, ν, r2 = 1 - κ - (1 - κ1) * λ, b2 - λ * t2, b2 - 2 * λ * product + λ**2 * t2
    p.show(equal(μ * ν - r2, ((B - T - X) ** 2 - 4 * T * X) / (4 * t2 * κ1)))
