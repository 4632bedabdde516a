"""Background jobs and the warm starts that they publish, as records in the store."""
