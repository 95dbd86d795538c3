"""Checks that a reference is to a real work, and describes it rightly."""
