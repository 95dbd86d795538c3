"""From a goal, through the literature, to hypotheses and plans for experiments."""
