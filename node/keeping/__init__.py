"""Which valid records this node keeps. Unlike admission, that is its own affair."""
