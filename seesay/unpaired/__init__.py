"""Captioners that learn with no photo paired with a sentence: Feng et al.'s method, and from text alone."""
