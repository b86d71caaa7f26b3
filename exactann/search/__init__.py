"""Exact neighbours, and the base class of every index. `dispatch.py` lists the routes that a query can take."""
