"""The containment test: whether a site's list is right for every query in space."""
