"""The photo index, and search in both directions."""
