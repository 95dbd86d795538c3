"""The starter suite of validation tasks, and the update folders that are written against it."""
