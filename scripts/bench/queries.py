"""The speed benchmark without its slow half, indexing."""

from functools import partial

from bench import speed

run = partial(speed.run, with_indexing=False)
