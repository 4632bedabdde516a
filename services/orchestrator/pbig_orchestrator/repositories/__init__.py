"""Where sessions, studies and uploads are kept: in the store, and among the artifacts."""
