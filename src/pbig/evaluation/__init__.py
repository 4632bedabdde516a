"""Simulated people, the searches that they play, and reports on those."""
