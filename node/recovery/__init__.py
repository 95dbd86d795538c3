"""Getting a node back: its records, its views and its keys."""
