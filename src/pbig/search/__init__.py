"""Strategies: arrays in, arrays out, no I/O.

`space`, `history`, `settings` and `selection` need NumPy only, so the orchestrator can use them.
"""
