"""The `ideal-point` strategy. docs/ideal-point.md explains it."""
