"""What defines a crowd study, and how its participants' care is scored. No I/O but the file."""
