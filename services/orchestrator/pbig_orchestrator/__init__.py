"""The orchestrator: sessions, query selection, the HTTP API and the pages. It needs no torch."""
