"""The agent that repairs workflows on canvases: `solving` does one task, and `evolving` rounds of them."""
