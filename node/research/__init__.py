"""The runs of `clawnode research` that the node carries out for its operator."""
