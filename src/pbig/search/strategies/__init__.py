"""The built-in strategies. A package declares one, and imports torch only to create it."""
