"""Real servers for the tests, and clients of them."""
