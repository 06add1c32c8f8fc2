"""The one training loop, and the recipes that chain the parts through it."""
