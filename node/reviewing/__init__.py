"""A validator's work: which subject is next, and how each kind is examined."""
