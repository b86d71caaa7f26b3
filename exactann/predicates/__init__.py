"""The formulas, and their exact signs."""
