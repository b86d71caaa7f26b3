"""Audits of anyone's answers against the exact ones, and their reports."""
