"""Word vectors, the bidirectional RNN, the word-to-region score, ranking losses and snippets."""
