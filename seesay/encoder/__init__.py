"""Frozen encoders: pixels to patch tokens, tokens to region vectors, sentences to vectors."""
