"""Scoring saved maps and runs on test sets. Only `runs` imports JAX."""
