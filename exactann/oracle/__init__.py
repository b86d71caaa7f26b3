"""Audits of anyone's answers against the exact ones.

`knn.audit` and `radius.audit_radius` take the same steps. They read the question and the answer (`task`), find the true
answer with our own search, and match the two (`faults`). They decide what eps and rounding forgive (`tolerance`), and
gather a `Report` (`report`, `html`). `diagnose` looks for the cause of a failure. `delaunay` audits triangulations.
"""
