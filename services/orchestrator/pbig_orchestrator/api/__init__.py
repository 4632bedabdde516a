"""The HTTP routes. They decode, call the sessions and encode."""
