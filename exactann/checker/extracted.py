"""GENERATED from proofs/coq/Checker by `make -C proofs/coq Checker/python`. Do not edit: read the Coq instead."""

# mypy: ignore-errors
# ruff: noqa
# fmt: off
from math import gcd

def Some(x0): return (x0,)
def Pair(x0, x1): return (x0, x1)
def Qmake(x0, x1): return (x0, x1)
def Build_fan(x0, x1, x2): return (x0, x1, x2)
def Multipliers(x0, x1): return ('Multipliers', x0, x1)
def SingleFan(x0): return ('SingleFan', x0)
def OwnFan(x0): return ('OwnFan', x0)
def Hints(x0): return ('Hints', x0)
def Build_proof(x0, x1): return (x0, x1)
def Copy(x0): return ('Copy', x0)
def Own(x0, x1): return ('Own', x0, x1)
def Build_certificate(x0, x1, x2, x3, x4): return (x0, x1, x2, x3, x4)
def Build_request(x0, x1, x2, x3): return (x0, x1, x2, x3)
def Within(x0): return (x0,)
def Nearest(x0, x1): return ('Nearest', x0, x1)
def Ball(x0, x1): return ('Ball', x0, x1)
def RoundedUp(x0): return ('RoundedUp', x0)
def SquareBetween(x0, x1): return ('SquareBetween', x0, x1)
def Build_answer(x0, x1, x2, x3, x4): return (x0, x1, x2, x3, x4)
def option_map(f, o):
    if o is not None: a, = o; return (f(a),)
    return None
def length(l):
    if l is None: return 0
    _, l_ = l; return length(l_) + 1
def app(l, m):
    if l is None: return m
    a, l1 = l; return (a, app(l1, m))
def hd(default, l):
    if l is None: return default
    x, _ = l; return x
def tl(l):
    if l is None: return None
    _, m = l; return m
def nth(n, l, default):
    while True:
        if n == 0:
            if l is None: return default
            x, _ = l; return x
        if l is None: return default
        _1, t = l; n, l = (n - 1, t); continue
def rev_append(l, l_):
    while True:
        if l is None: return l_
        a, l0 = l; l, l_ = (l0, (a, l_)); continue
def map_(f, l):
    if l is None: return None
    a, t = l; return (f(a), map_(f, t))
def fold_left(f, l, a0):
    while True:
        if l is None: return a0
        b, t = l; l, a0 = (t, f(a0, b)); continue
def existsb(f, l):
    while True:
        if l is None: return False
        a, l0 = l
        if f(a): return True
        l = l0; continue
def forallb(f, l):
    while True:
        if l is None: return True
        a, l0 = l
        if f(a): l = l0; continue
        return False
def firstn(n, l):
    if n == 0: return None
    if l is None: return None
    a, l0 = l; return (a, firstn(n - 1, l0))
def skipn(n, l):
    while True:
        if n == 0: return l
        if l is None: return None
        _, l0 = l; n, l = (n - 1, l0); continue
def seq(start, len_):
    if len_ == 0: return None
    return (start, seq(start + 1, len_ - 1))
def zdot(x, y):
    if x is None: return 0
    a, x0 = x
    if y is None: return 0
    b, y0 = y; return a * b + zdot(x0, y0)
def zplus(x, y):
    if x is None: return y
    a, x0 = x
    if y is None: return x
    b, y0 = y; return (a + b, zplus(x0, y0))
def ztimes(c, x):
    if x is None: return None
    a, x0 = x; return (c * a, ztimes(c, x0))
def zminus(x, y): return zplus(x, ztimes(-1, y))
def zsame(x, y):
    while True:
        if x is None:
            if y is None: return True
            return False
        a, x0 = x
        if y is None: return False
        b, y0 = y
        if a == b: x, y = (x0, y0); continue
        return False
def zdistance2(x, y):
    if x is None: return zdot(y, y)
    a, x0 = x
    if y is None: return zdot(x, x)
    b, y0 = y; gap = a - b; return gap * gap + zdistance2(x0, y0)
def long_map(f, l): return rev_append(fold_left(lambda done, a: (f(a), done), l, None), None)
def long_length(l): return fold_left(lambda count, _: count + 1, l, 0)
def divide(test, l, yes, no):
    while True:
        if l is None: return (yes, no)
        a, l0 = l
        if test(a): l, yes = (l0, (a, yes)); continue
        l, no = (l0, (a, no)); continue
def push(a, t):
    if t is None: return (a, None, None)
    b, odds, evens = t; return (a, push(b, evens), odds)
def table_of(l): return fold_left(lambda t, a: push(a, t), rev_append(l, None), None)
def lookup(t, i):
    while True:
        if t is None: return None
        a, odds, evens = t
        if i == 0: return (a,)
        if i & 1 == 1: t, i = (odds, i >> 1); continue
        t, i = (evens, (i >> 1) - 1); continue
def lookup_all(t, positions):
    if positions is None: return (None,)
    i, positions0 = positions; it = lookup(t, i)
    if it is not None:
        a, = it; it1 = lookup_all(t, positions0)
        if it1 is not None: l, = it1; return ((a, l),)
        return None
    return None
def widen(b, p):
    if b is None: return None
    r, b0 = b
    if p is None: return None
    x, p0 = p; return ((min(r[0], x), max(r[1], x)), widen(b0, p0))
def box_of(points): return fold_left(lambda x, x1: widen(x, x1), points, map_(lambda x2: (x2, x2), hd(None, points)))
def corner(b, s):
    if b is None: return 0
    r, b0 = b
    if s is None: return 0
    x, s0 = s; far = max(x - r[0], r[1] - x); return far * far + corner(b0, s0)
resolution = 2 ** 26 if 26 >= 0 else 0
def in_cells(extent, r): return ((r[0] * resolution // extent if extent else 0) - 2, (r[1] * resolution // extent if extent else 0) + 2)
def width(r): return r[1] - r[0]
def widest(b): return fold_left(lambda w, r: max(w, width(r)), b, 0)
tiny_width = 32
def node_of(extent, b): cells = map_(lambda x: in_cells(extent, x), b); return (b, cells, widest(cells) < tiny_width)
def lower_half(w, b, p):
    while True:
        if b is None: return True
        r, b0 = b
        if p is None: return True
        x, p0 = p
        if width(r) == w: return x - r[0] <= r[1] - x
        b, p = (b0, p0); continue
def grow(extent, depth, points):
    if depth == 0: return ('Leaf', points)
    if points is None: return ('Leaf', points)
    p, others = points; b = box_of(points); return ('Branch', node_of(extent, b), ('Leaf', (p, None)), ('Leaf', None)) if forallb(lambda x: zsame(p, x), others) else ((w := widest(b)), ((it := divide(lambda x1: lower_half(w, b, x1), points, None, None)), ('Branch', node_of(extent, b), grow(extent, depth - 1, it[0]), grow(extent, depth - 1, it[1])))[1])[1]
def tree_of(extent, points): return grow(extent, long_length(points), points)
def all_pass(clear, good, t):
    while True:
        if t[0] == 'Leaf': tag, points = t; return forallb(good, points)
        tag1, n, lower, upper = t
        if clear(n): return True
        if all_pass(clear, good, lower): t = upper; continue
        return False
def in_box(b, p):
    while True:
        if b is None: return True
        r, b0 = b
        if p is None: return True
        x, p0 = p
        if r[0] <= x and x <= r[1]: b, p = (b0, p0); continue
        return False
def member(p, t):
    while True:
        if t[0] == 'Leaf': tag, points = t; return existsb((lambda p: lambda x: zsame(p, x))(p), points)
        tag1, n, lower, upper = t
        if in_box(n[0], p):
            if member(p, lower): return True
            t = upper; continue
        return False
key_range = 2 ** 30 if 30 >= 0 else 0
key_factor = 663608943
def mix(rows, key):
    while True:
        if rows is None: return key
        i, rows0 = rows; rows, key = (rows0, (key + i) * key_factor % key_range if key_range else (key + i) * key_factor); continue
def all_among(these, those): return forallb(lambda a: existsb(lambda b: zsame(b[1], a[1]), those), these)
def same_walls_within(depth, low, high, these, those):
    while True:
        if these is None: return all_among(these, those) and all_among(those, these)
        _, l = these
        if l is None: return all_among(these, those) and all_among(those, these)
        _1, l0 = l
        if l0 is None: return all_among(these, those) and all_among(those, these)
        _2, l1 = l0
        if l1 is None: return all_among(these, those) and all_among(those, these)
        if depth == 0: return all_among(these, those) and all_among(those, these)
        middle = low + high >> 1; it = divide((lambda middle: lambda a: a[0] < middle)(middle), these, None, None); these_low, these_high = it; it1 = divide((lambda middle: lambda a1: a1[0] < middle)(middle), those, None, None); those_low, those_high = it1
        if same_walls_within(depth - 1, low, middle, these_low, those_low): depth, low, these, those = (depth - 1, middle, these_high, those_high); continue
        return False
same_walls = lambda x, x1: same_walls_within(30, 0, key_range, x, x1)
def picks(rows):
    if rows is None: return None
    r, rows0 = rows; return ((True, r, rows0), map_(lambda k: (not k[0], k[1], (r, k[2])), picks(rows0)))
def determinant(size0):
    if size0 == 0: return ('Scalar', 1)
    return ('Split', determinant(size0 - 1), None)
def add_scalar(z, m):
    if m is None: return ('Scalar', z)
    if m is not None and m[0] == 'Scalar': tag, y = m; return ('Scalar', z + y)
    tag1, a, b = m; return ('Split', a, add_scalar(z, b))
def add_multiple(c, m, sum_):
    if m is None: return sum_
    if m is not None and m[0] == 'Scalar': tag, z = m; return add_scalar(c * z, sum_)
    tag1, a, b = m
    if sum_ is not None and sum_[0] == 'Split': tag2, a_, b_ = sum_; return ('Split', add_multiple(c, a, a_), add_multiple(c, b, b_))
    return ('Split', add_multiple(c, a, None), add_multiple(c, b, sum_))
def join(a, b):
    if a is None:
        if b is not None and b[0] == 'Split': return ('Split', a, b)
        return b
    return ('Split', a, b)
def supply(positive, row, m):
    if m is not None and m[0] == 'Split': tag, a, b = m; entry = hd(0, row); return join(supply(not positive, tl(row), a), add_multiple(entry if positive else -entry, a, supply(positive, tl(row), b)))
    return None
def scalar(m):
    while True:
        if m is None: return 0
        if m is not None and m[0] == 'Scalar': tag, z = m; return z
        tag1, _, b = m; m = b; continue
def coefficients(m):
    if m is not None and m[0] == 'Split': tag, a, b = m; return (scalar(a), coefficients(b))
    return None
def cross(top, rows): return coefficients(fold_left(lambda m, row: supply(True, row, m), rows, top))
def five_of(row):
    if row is None: return (nth(0, row, 0), nth(1, row, 0), nth(2, row, 0), 0, 0)
    a, l = row
    if l is None: return (nth(0, row, 0), nth(1, row, 0), nth(2, row, 0), 0, 0)
    b, l0 = l
    if l0 is None: return (nth(0, row, 0), nth(1, row, 0), nth(2, row, 0), 0, 0)
    c, l1 = l0
    if l1 is None: return (nth(0, row, 0), nth(1, row, 0), nth(2, row, 0), 0, 0)
    d, more = l1; return (a, b, c, d, 0 if more is None else more[0])
def cross_of_three(a, b, c): p = (a, b); f0, f1 = p; a1, a2, a3, a4, _ = f0; b1, b2, b3, b4, _1 = f1; c1, c2, c3, c4, _2 = c; m12 = a1 * b2 - a2 * b1; m13 = a1 * b3 - a3 * b1; m14 = a1 * b4 - a4 * b1; m23 = a2 * b3 - a3 * b2; m24 = a2 * b4 - a4 * b2; m34 = a3 * b4 - a4 * b3; return (c3 * m24 - c2 * m34 - c4 * m23, (c1 * m34 - c3 * m14 + c4 * m13, (c2 * m14 - c1 * m24 - c4 * m12, (c1 * m23 - c2 * m13 + c3 * m12, None))))
def cross_of_four(a, b, c, d): p = ((a, b), c); p0, f0 = p; f1, f2 = p0; a1, a2, a3, a4, a5 = f1; b1, b2, b3, b4, b5 = f2; c1, c2, c3, c4, c5 = f0; d1, d2, d3, d4, d5 = d; m12 = a1 * b2 - a2 * b1; m13 = a1 * b3 - a3 * b1; m14 = a1 * b4 - a4 * b1; m15 = a1 * b5 - a5 * b1; m23 = a2 * b3 - a3 * b2; m24 = a2 * b4 - a4 * b2; m25 = a2 * b5 - a5 * b2; m34 = a3 * b4 - a4 * b3; m35 = a3 * b5 - a5 * b3; m45 = a4 * b5 - a5 * b4; m123 = c1 * m23 - c2 * m13 + c3 * m12; m124 = c1 * m24 - c2 * m14 + c4 * m12; m125 = c1 * m25 - c2 * m15 + c5 * m12; m134 = c1 * m34 - c3 * m14 + c4 * m13; m135 = c1 * m35 - c3 * m15 + c5 * m13; m145 = c1 * m45 - c4 * m15 + c5 * m14; m234 = c2 * m34 - c3 * m24 + c4 * m23; m235 = c2 * m35 - c3 * m25 + c5 * m23; m245 = c2 * m45 - c4 * m25 + c5 * m24; m345 = c3 * m45 - c4 * m35 + c5 * m34; return (d3 * m245 - d2 * m345 - d4 * m235 + d5 * m234, (d1 * m345 - d3 * m145 + d4 * m135 - d5 * m134, (d2 * m145 - d1 * m245 - d4 * m125 + d5 * m124, (d1 * m235 - d2 * m135 + d3 * m125 - d5 * m123, (d2 * m134 - d1 * m234 - d3 * m124 + d4 * m123, None)))))
def quick_cross(size0, top, rows):
    if rows is None: return cross(top, rows)
    a, l = rows
    if l is None: return cross(top, rows)
    b, l0 = l
    if l0 is None: return cross(top, rows)
    c, l1 = l0
    if l1 is None: return cross_of_three(five_of(a), five_of(b), five_of(c)) if size0 == 4 else cross(top, rows)
    d, l2 = l1
    if l2 is None: return cross_of_four(five_of(a), five_of(b), five_of(c), five_of(d)) if size0 == 5 else cross(top, rows)
    return cross(top, rows)
height = (1, (1, None))
def test_basis(size0, top, rows, good, basis):
    it = lookup_all(rows, basis)
    if it is not None: matrix, = it; v = quick_cross(size0, top, matrix); det = zdot(height, v); return None if det == 0 or not length(v) == size0 else ((True,) if good(v) else None) if 0 < det else (False,) if good(ztimes(-1, v)) else None
    return None
def add_wall(orientation, walls, k): return ((((rows := k[2]), (mix(rows, 0), rows))[1], walls[0]), walls[1]) if orientation == k[0] else (walls[0], (((rows1 := k[2]), (mix(rows1, 0), rows1))[1], walls[1]))
def test_bases(size0, top, rows, good, bases, walls):
    while True:
        if bases is None: return same_walls(walls[0], walls[1])
        basis, bases0 = bases; it = test_basis(size0, top, rows, good, basis)
        if it is not None: orientation, = it; bases, walls = (bases0, fold_left((lambda orientation: lambda x, x1: add_wall(orientation, x, x1))(orientation), picks(basis), walls)); continue
        return False
def test_fan(size0, top, rows, good, bases):
    if bases is None: return False
    return test_bases(size0, top, rows, good, bases, (None, None))
def halfspace(a, b): return (a[0], (a[1] * zdot(b, b), ztimes(-2 * a[1], b)))
def tangent(denominator, z): return (denominator * denominator, (zdot(z, z), ztimes(-2 * denominator, z)))
def cap_row(cap):
    if cap is not None: p, = cap; numerator, denominator = p; return (-denominator, (numerator, None))
    return (0, (1, None))
def high_enough(a, reach, cap):
    if cap is not None: p, = cap; numerator, denominator = p; return 0 < denominator and 4 * reach * denominator * (a[1] * a[1]) <= a[0] * a[0] * numerator
    return True
def holds_everywhere(row):
    if row is None: return False
    mu, l = row
    if l is None: return False
    nu, r = l; return (0 <= mu and 0 <= nu) and zdot(r, r) <= 4 * mu * nu
def subtract_terms(a, a_, entries, terms, row):
    while True:
        if terms is None: return holds_everywhere(row)
        p, terms0 = terms; position, numerator = p; it = lookup(entries, position)
        if it is not None:
            t, = it
            if 0 <= numerator: terms, row = (terms0, zminus(row, ztimes(numerator * a[1], halfspace(a_, t)))); continue
            return False
        return False
def test_multipliers(a, a_, entries, b, denominator, terms): return 0 < denominator and subtract_terms(a, a_, entries, terms, ztimes(denominator * a_[1], halfspace(a, b)))
def test_hint(a, a_, bb, tt, bt): x = a[1] * a_[1] * bt; t = (a[1] - a[0]) * a_[1] * tt; b = (a_[1] - a_[0]) * a[1] * bb; gap = b - t - x; return (0 < t and 0 <= gap) and 4 * t * x <= gap * gap
def clear_denominators(scale, p): return fold_left(lambda scale0, x: scale0 * (x[1] // gcd(scale0, x[1]) if gcd(scale0, x[1]) else 0), p, scale)
def scaled(scale, p): return map_(lambda x: x[0] * (scale // x[1] if x[1] else 0), p)
def clears(scale, p): return forallb(lambda x: (scale // x[1] if x[1] else 0) * x[1] == scale, p)
def weight_of(eps): sum_ = eps[1] + eps[0]; return (sum_ * sum_ - eps[1] * eps[1], sum_ * sum_)
def scale_by(factor, x): common = gcd(factor, x[1]); return (x[0] * (factor // common if common else 0), x[1] // common if common else 0)
def tangent_at(scale, z): multiple = clear_denominators(scale, z); return tangent(multiple // scale if scale else 0, scaled(multiple, z))
def over_surface(row, v):
    if v is None: return False
    y, l = v
    if l is None: return False
    w, q0 = l; excess = y * w - zdot(q0, q0); return (0 <= y and 0 <= w) and (0 < excess or (excess == 0 and 0 <= zdot(row, v)))
def least(w, q0, from_, to): return from_ * (w * from_ - q0 - q0) if q0 <= w * from_ else to * (w * to - q0 - q0) if w * to <= q0 else -(q0 * q0) // w if w else 0
def clear_exactly(a, y, w, b, s, q0, total):
    while True:
        if b is None:
            if s is None:
                if q0 is None: return 0 <= a[0] * y + a[1] * total
                return False
            return False
        r, b0 = b
        if s is None: return False
        origin, s0 = s
        if q0 is None: return False
        x, q1 = q0; b, s, q0, total = (b0, s0, q1, total + least(w, x, r[0] - origin, r[1] - origin)); continue
def centre(extent, divisor, s, q0):
    if s is None: return None
    origin, s0 = s
    if q0 is None: return None
    x, q1 = q0; return ((origin * resolution // extent if extent else 0) + (x * resolution // divisor if divisor else 0), centre(extent, divisor, s0, q1))
def clear_coarsely(cells, c, remaining):
    while True:
        if cells is None: return False
        r, cells0 = cells
        if c is None: return False
        x, c0 = c
        if x < r[0]:
            gap = r[0] - x; rest = remaining - gap * gap
            if rest <= 0: return True
            cells, c, remaining = (cells0, c0, rest); continue
        if r[1] < x:
            gap1 = x - r[1]; rest1 = remaining - gap1 * gap1
            if rest1 <= 0: return True
            cells, c, remaining = (cells0, c0, rest1); continue
        cells, c = (cells0, c0); continue
def passes(a, y, w, s, q0, settled, b): return 0 <= zdot(halfspace(a, zminus(b, s)), (y, (w, q0))) or settled(b)
square_resolution = resolution * resolution
def search(a, extent, y, w, s, q0, settled, rivals): return all_pass(lambda n: clear_exactly(a, y, w, n[0], s, q0, 0), lambda x: passes(a, y, w, s, q0, settled, x), rivals) if w == 0 else ((size0 := (a[1] * zdot(q0, q0) - a[0] * y * w)), size0 <= 0 or ((divisor := (w * extent)), ((c := centre(extent, divisor, s, q0)), ((radius := ((size0 * square_resolution // (a[1] * divisor * divisor) if a[1] * divisor * divisor else 0) + 1)), ((clear := (lambda n1: clear_coarsely(n1[1], c, radius) or (n1[2] and clear_exactly(a, y, w, n1[0], s, q0, 0)))), all_pass(clear, lambda x1: passes(a, y, w, s, q0, settled, x1), rivals))[1])[1])[1])[1])[1]
def place(sp, i): return lookup(sp[5], i)
def g(sp, s, t): return halfspace(sp[4], zminus(t, s))
def h(sp, s, b): return halfspace(sp[3], zminus(b, s))
def cap_of(sp, f): return option_map(lambda x: scale_by(sp[2] * sp[2], x), f[1])
def test_rows(sp, s, entries, f, reach, last_rows, good): rows = app(map_(lambda x: g(sp, s, x), entries), app(map_(lambda x1: tangent_at(sp[2], x1), f[0]), (cap_row(cap_of(sp, f)), last_rows))); return high_enough(sp[3], reach, cap_of(sp, f)) and test_fan(sp[0], sp[1], table_of(rows), good, f[2])
def test_single(sp, s, entries, offsets, b, why):
    if why[0] == 'Multipliers': tag, denominator, terms = why; return test_multipliers(sp[3], sp[4], offsets, zminus(b, s), denominator, terms)
    tag1, f = why; return test_rows(sp, s, entries, f, ((x := zminus(b, s)), zdot(x, x))[1], (ztimes(-1, h(sp, s, b)), None), lambda x1: over_surface(h(sp, s, b), x1))
def test_singles(sp, s, entries, offsets, l, settled):
    while True:
        if l is None: return (settled,)
        p, l0 = l; i, why = p; it = place(sp, i)
        if it is not None:
            b, = it
            if test_single(sp, s, entries, offsets, b, why): l, settled = (l0, (b, settled)); continue
            return None
        return None
def no_rival_below(sp, s, settled, v):
    if v is None: return False
    y, l = v
    if l is None: return False
    w, q0 = l; return (0 <= y and 0 <= w) and search(sp[3], sp[7], y, w, s, q0, settled, sp[9])
def test_hints(sp, s, settled, measured, l, hints):
    while True:
        if l is None:
            if hints is None: return True
            return False
        b, l0 = l
        if hints is None: return False
        hint, hints0 = hints
        if settled(b) if hint == 0 else ((it := lookup(measured, hint - 1)), it is not None and test_hint(sp[3], sp[4], zdistance2(b, s), it[0][1], zdistance2(b, it[0][0])))[1]: l, hints = (l0, hints0); continue
        return False
def test_proof(sp, s, entries, p):
    it = test_singles(sp, s, entries, table_of(map_(lambda t: zminus(t, s), entries)), p[0], (s, None))
    if it is not None:
        points, = it; known = tree_of(sp[7], points); settled = lambda b: member(b, known); it1 = p[1]
        if it1[0] == 'OwnFan': tag, f = it1; return test_rows(sp, s, entries, f, corner(sp[6], s), None, lambda x: no_rival_below(sp, s, settled, x))
        tag1, hints = it1; return test_hints(sp, s, settled, table_of(map_(lambda t1: (t1, zdistance2(t1, s)), entries)), sp[8], hints)
    return False
def space_of(c, common, points): box0 = box_of(points); across = max(1, widest(box0)); others = skipn(c[1], points); return (c[0] + 1 + 1, determinant(c[0] + 1 + 1), common, weight_of(c[2]), weight_of(c[3]), table_of(points), box0, across, others, tree_of(across, others))
def list_allowed(first_rival, entries):
    if first_rival == 0: return True
    return zsame(entries, map_(lambda x: x, seq(1, first_rival - 1)))
def test_record(sp, first_rival, s, site0, r):
    if r[0] == 'Copy': tag, j = r; return j < s and ((it := place(sp, j)), it is not None and zsame(it[0], site0))[1]
    tag1, entries, p = r; positions = map_(lambda x: x, entries); return list_allowed(first_rival, positions) and ((it1 := lookup_all(sp[5], positions)), it1 is not None and test_proof(sp, site0, it1[0], p))[1]
def test_records(sp, first_rival, wanted, s, sites, file):
    while True:
        if sites is None:
            if file is None: return True
            return False
        site0, sites0 = sites
        if file is None: return False
        r, later = file
        if not wanted(s) or test_record(sp, first_rival, s, site0, r): s, sites, file = (s + 1, sites0, later); continue
        return False
def common_denominator(points): return fold_left(lambda x, x1: clear_denominators(x, x1), points, 1)
def test_header(points, c, common): return (((0 <= c[2][0] and 0 <= c[3][0]) and 0 < common) and c[1] <= long_length(points)) and forallb(lambda p: length(p) == c[0] and clears(common, p), points)
def sites_of(c, points):
    it = c[1]
    if it == 0: return points
    return firstn(1, points)
def verdict_of(valid): return 'Accepted' if valid else 'Invalid'
def at_most(a, b): return a[0] * b[1] <= b[0] * a[1]
def meets_header(r, c): return ((at_most(c[2], r[0][0]) if r[0] is not None else True) and (at_most((0, 1), r[1][0]) and at_most(r[1][0], c[3]) if r[1] is not None else True)) and (c[1] == 0 or r[3])
def is_within(sp, site0, entries, given): add1 = lambda points, t: ((it := place(sp, t)), (it[0], points) if it is not None else points)[1]; known = tree_of(sp[7], fold_left(add1, given, (site0, None))); return forallb(lambda t1: ((it1 := place(sp, t1)), member(it1[0], known) if it1 is not None else True)[1], entries)
def entries_of(s, earlier, r):
    if r[0] == 'Copy': tag, j = r; return lookup(earlier, s - 1 - j) if j < s else None
    tag1, entries, _ = r; return (entries,)
def test_with_lists(sp, first_rival, wanted, s, sites, lists, earlier, file):
    while True:
        if sites is None:
            if file is None:
                if lists is None: return 'Accepted'
                return 'AnotherClaim'
            return 'Invalid'
        site0, sites0 = sites
        if file is None: return 'Invalid'
        r, later = file
        if lists is None: return 'AnotherClaim'
        given, lists0 = lists; it = entries_of(s, earlier, r)
        if it is not None:
            entries, = it
            if not is_within(sp, site0, entries, given): return 'AnotherClaim'
            if not wanted(s) or test_record(sp, first_rival, s, site0, r): s, sites, lists, earlier, file = (s + 1, sites0, lists0, push(entries, earlier), later); continue
            return 'Invalid'
        return 'Invalid'
def in_shard(sites, part, parts): start = sites * (part - 1) // parts if parts else 0; stop = sites * part // parts if parts else 0; return lambda s: start <= s and (s < stop or part == parts)
def verify(part, parts, points, r, c): common = common_denominator(points); return 'Invalid' if not test_header(points, c, common) else 'AnotherClaim' if not meets_header(r, c) else ((whole := long_map(lambda x: scaled(common, x), points)), ((sp := space_of(c, common, whole)), ((sites := sites_of(c, whole)), ((wanted := in_shard(long_length(sites), part, parts)), test_with_lists(sp, c[1], wanted, 0, sites, r[2][0], None, c[4]) if r[2] is not None else verdict_of(test_records(sp, c[1], wanted, 0, sites, c[4])))[1])[1])[1])[1]
def deal(l, a, b):
    while True:
        if l is None: return (a, b)
        x, l0 = l; l, a, b = (l0, b, (x, a)); continue
def merge(fuel, a, b, done):
    while True:
        if fuel == 0: return rev_append(rev_append(a, done), b)
        if a is None: return rev_append(rev_append(a, done), b)
        x, a_ = a
        if b is None: return rev_append(rev_append(a, done), b)
        y, b_ = b
        if x <= y: fuel, a, done = (fuel - 1, a_, (x, done)); continue
        fuel, b, done = (fuel - 1, b_, (y, done)); continue
def sort_within(fuel, l):
    if fuel == 0: return l
    if l is None: return l
    _, l0 = l
    if l0 is None: return l
    it = deal(l, None, None); a, b = it; return merge(fuel, sort_within(fuel - 1, a), sort_within(fuel - 1, b), None)
def sort(l): return sort_within(long_length(l), l)
def rising(gap, l):
    while True:
        if l is None: return True
        x, rest = l
        if rest is None: return True
        y, _ = rest
        if x + gap <= y: l = rest; continue
        return False
def distinct(l): return rising(1, sort(l))
def each_at_most(limits, keys):
    while True:
        if limits is None: return True
        limit, limits0 = limits
        if keys is None: return True
        key, keys0 = keys
        if limit <= key: limits, keys = (limits0, keys0); continue
        return False
def few_below(limits, keys): sorted_ = sort(keys); return rising(0, sorted_) and each_at_most(limits, sorted_)
def outline(t):
    if t[0] == 'Bucket': tag, b, _ = t; return b
    tag1, b1, _1, _2 = t; return b1
def box_around(sites): return box_of(long_map(lambda p: p[1], sites))
def bucket(sites): return ('Bucket', box_around(sites), sites)
def hull(a, b):
    if a is None: return None
    r, a0 = a
    if b is None: return None
    s, b0 = b; return ((min(r[0], s[0]), max(r[1], s[1])), hull(a0, b0))
def sample(stride, wait, sites, taken):
    while True:
        if sites is None: return taken
        s, sites0 = sites
        if wait == 0: wait, sites, taken = (stride, sites0, (s, taken)); continue
        wait, sites = (wait - 1, sites0); continue
def cut_of(w, b, axis):
    while True:
        if b is None: return (axis, 0)
        r, b0 = b
        if width(r) == w: return (axis, r[0] + r[1] >> 1)
        b, axis = (b0, axis + 1); continue
bucket_size = 8
def plant(depth, sites):
    count = long_length(sites)
    if depth == 0: return bucket(sites)
    return bucket(sites) if count <= bucket_size else ((few := box_around(sample(count // bucket_size if bucket_size else 0, 0, sites, None))), ((b := (box_around(sites) if widest(few) == 0 else few)), ((w := widest(b)), bucket(sites) if w == 0 else ((it := cut_of(w, b, 0)), ((it1 := divide(lambda s: nth(it[0], s[1], 0) <= it[1], sites, None, None)), ((lower := plant(depth - 1, it1[0])), ((upper := plant(depth - 1, it1[1])), ('Fork', hull(outline(lower), outline(upper)), lower, upper))[1])[1])[1])[1])[1])[1])[1]
def numbered(i, points, done):
    while True:
        if points is None: return done
        p, points0 = points; i, points, done = (i + 1, points0, ((i, p), done)); continue
def kdtree_of(points): return plant(long_length(points), numbered(0, points, None))
def too_far(b, q0, reach):
    while True:
        if b is None: return reach <= 0
        r, b0 = b
        if q0 is None: return reach <= 0
        x, q1 = q0
        if x < r[0]:
            gap = r[0] - x; rest = reach - gap * gap
            if rest <= 0: return True
            b, q0, reach = (b0, q1, rest); continue
        if r[1] < x:
            gap1 = x - r[1]; rest1 = reach - gap1 * gap1
            if rest1 <= 0: return True
            b, q0, reach = (b0, q1, rest1); continue
        b, q0 = (b0, q1); continue
def scan(q0, skipped, reach, sites, near):
    while True:
        if sites is None: return near
        s, sites0 = sites; i, p = s; square = zdistance2(q0, p); sites, near = (sites0, ((i, square), near) if square < reach and (not i == skipped) else near); continue
def gather(q0, skipped, reach, t, near):
    while True:
        if t[0] == 'Bucket': tag, b, sites = t; return near if too_far(b, q0, reach) else scan(q0, skipped, reach, sites, near)
        tag1, b1, lower, upper = t
        if too_far(b1, q0, reach): return near
        t, near = (upper, gather(q0, skipped, reach, lower, near)); continue
units = 2 ** 1074 if 1074 >= 0 else 0
overflow = 2 ** 2098 if 2098 >= 0 else 0
least_mantissa = 2 ** 52 if 52 >= 0 else 0
def rounds_up(square, square_scale, x): whole = x[0] * units // x[1] if x[1] else 0; e = max(0, (int.bit_length(whole - 1) - 1 if whole - 1 > 0 else 0) - 52); step = 2 ** e if e >= 0 else 0; m = whole // step if step else 0; before = whole - step; target = square * units * units; return ((whole * x[1] == x[0] * units and 0 <= whole) and (overflow <= whole or target <= whole * whole * square_scale)) and (whole == 0 or ((m * step == whole and (e == 0 or least_mantissa < m)) and before * before * square_scale < target))
def ceiling(top, bottom): return -(-top // bottom if bottom else 0)
def ball_reach(factor, closed, r): top = r[0] * factor * factor; return (top // r[1] if r[1] else 0) + 1 if closed else ceiling(top, r[1])
def rank_reach(rule, x):
    if rule is not None: eps, = rule; sum_ = eps[1] + eps[0]; return ceiling(x[1] * eps[1] * eps[1], sum_ * sum_)
    return x[1] + 1
def rank_key(n, rule, x):
    if rule is not None: _, y = x; return y
    return x[1] * n + x[0]
def rank_limit(n, rule, x):
    if rule is not None: return rank_reach(rule, x)
    return rank_key(n, rule, x)
def sensible(rule):
    if rule is not None: eps, = rule; return 0 <= eps[0]
    return True
def test_distance(factor, square, r):
    if r[0] == 'RoundedUp': tag, x = r; return rounds_up(square, factor * factor, x)
    tag1, lower, upper = r; return ball_reach(factor, False, lower) <= square and (square < ball_reach(factor, True, upper[0]) if upper is not None else True)
def test_distances(factor, neighbours, l):
    while True:
        if neighbours is None:
            if l is None: return True
            return False
        x, neighbours0 = neighbours
        if l is None: return False
        r, l0 = l
        if test_distance(factor, x[1], r): neighbours, l = (neighbours0, l0); continue
        return False
def is_candidate(n, skipped, i): return (0 <= i and i < n) and (not i == skipped)
def test_answer(c, a): n = c[1]; q0 = scaled(c[0], a[0]); measure = lambda i: (i, ((it := lookup(c[2], i)), zdistance2(q0, it[0]) if it is not None else 0)[1]); neighbours = long_map(measure, a[3]); count = long_length(a[3]); has_all = (n - 1 if is_candidate(n, -1, a[1]) else n) <= count; return ((forallb(lambda x: is_candidate(n, a[1], x), a[3]) and distinct(a[3])) and (test_distances(c[0], neighbours, a[4][0]) if a[4] is not None else True)) and ((sensible(a[2][2]) and (count == a[2][1] or (count < a[2][1] and has_all))) and ((reach := fold_left(lambda reach1, x1: max(reach1, rank_reach(a[2][2], x1)), neighbours, 0)), ((near := gather(q0, a[1], reach, c[3], None)), few_below(long_map(lambda x2: rank_limit(n, a[2][2], x2), neighbours), long_map(lambda x3: rank_key(n, a[2][2], x3), near)))[1])[1] if a[2][0] == 'Nearest' else ((reach2 := ball_reach(c[0], a[2][1], a[2][2][0])), forallb(lambda x4: x4[1] < reach2, neighbours) and long_length(gather(q0, a[1], reach2, c[3], None)) <= count)[1] if a[2][2] is not None else has_all)
def cloud_of(factor, points): whole = long_map(lambda x: scaled(factor, x), points); return (factor, long_length(points), table_of(whole), kdtree_of(whole))
def first_failure(test, answers, position):
    while True:
        if answers is None: return None
        a, answers0 = answers
        if test(a): answers, position = (answers0, position + 1); continue
        return (position,)
def first_wrong(points, answers): factor = fold_left(lambda factor1, a: clear_denominators(factor1, a[0]), answers, common_denominator(points)); d = length(hd(hd(None, long_map(lambda a1: a1[0], answers)), points)); fits = lambda p: length(p) == d and clears(factor, p); points_fit = 0 < factor and forallb(fits, points); c = cloud_of(factor, points); return first_failure(lambda a2: (points_fit and fits(a2[0])) and test_answer(c, a2), answers, 0)
