"""The tools, a file to a group. A tool's docstring is what the model reads."""
