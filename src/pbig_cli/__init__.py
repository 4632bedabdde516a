"""The `pbig` command."""
