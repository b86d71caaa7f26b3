"""What a distance is, and the exact ranking of (query, site) pairs by it."""
