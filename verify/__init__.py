"""Produces evidence about one paper or one update."""
