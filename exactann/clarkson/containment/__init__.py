"""The containment test: is a site's list right for every query in space?

Move the site to the origin, and lift each query q to the point (q, y) on the paraboloid Ψ: y = |q|². The modules here
share these terms.

* G(t) is the half-space in which the listed site t is not nearer by more than 1 + step, so the walk stays.
* H(b) is the half-space in which the site b is not nearer by more than 1 + eps. Any other site b is a *rival*.
* As an inequality, H(b) is αy − 2⟨q, b⟩ + |b|² ≥ 0, where α is `predicates.formulas.alpha(eps)`. G(t) has the same
  form, with α′ = alpha(step).
* A list is *right* if ∩G ∩ Ψ ⊆ ∩H. A query in ∩G that is outside some H *fails*.
* A *tangent* is the half-space above a plane that touches Ψ, so it holds all of Ψ. The *cap* is the half-space below a
  height at which Ψ has entered every H for good. A *row* is any of these half-spaces, as a row of a matrix.
* A *basis* is d + 1 rows that meet in one vertex. A *fan* is a set of bases whose normal cones cover every direction.
  The hull of a fan's vertices holds the intersection of its rows, so a fan whose vertices are in every H is a proof.

`prover.py` is the way in. In a few dimensions it runs the loop of `cutting_planes.py` on the polytope of `polytope.py`,
and `rational.py` takes over where doubles are unsure. In more, `single_rival.py` decides one rival at a time. When
given lists are certified or audited, `all_pairs.py` first rules out the rivals that need no solver.

References: Clarkson, "An algorithm for approximate closest-point queries" (1994).
"""
