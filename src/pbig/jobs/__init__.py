"""Background jobs, as records in the store."""
