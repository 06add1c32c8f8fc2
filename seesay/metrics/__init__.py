"""Measures of retrieval, grounding and caption quality."""
