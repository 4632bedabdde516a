"""The reward service: takes one step of a `Search` that is cached or rebuilt."""
