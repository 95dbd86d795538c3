"""The node's door for agents that register themselves. Nothing here is a record."""
