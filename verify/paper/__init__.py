"""The review of a paper."""
