"""The reward service: runs a strategy's step on a cached or rebuilt state."""
