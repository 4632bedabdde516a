"""How much memory a model takes, and how it is served within a limit."""
