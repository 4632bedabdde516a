"""A study's data as files, streamed. docs/study-data.md describes each column."""
