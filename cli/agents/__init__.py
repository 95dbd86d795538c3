"""Agents that put a language model to work. They are clients of the node's HTTP API, like any other."""
