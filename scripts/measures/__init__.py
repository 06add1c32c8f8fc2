"""The measures behind docs/quality.md. Each module's `tables` yields named Markdown tables."""
