"""The ways to choose each site's list."""
