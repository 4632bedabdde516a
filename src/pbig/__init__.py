"""Preference-based image generation: the library that the services and the CLI share."""
