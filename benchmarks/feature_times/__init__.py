"""The groups of rows that features.py prints. Each takes a `Subject`, and yields `Row`s."""
