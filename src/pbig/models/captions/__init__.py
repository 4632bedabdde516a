"""A model's captions, and the completions that are offered from them as a person types."""
