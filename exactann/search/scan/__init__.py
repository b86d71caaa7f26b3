"""The blocked scan for high dimensions: every site passes two filters, and no index is built."""
