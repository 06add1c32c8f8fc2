"""The caption decoder, beam search, and their training."""
