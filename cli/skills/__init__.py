"""Promoted Skills as Agent Skills folders, for agents that know nothing of the network."""
