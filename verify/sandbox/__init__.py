"""Where code from the network runs, and nowhere else."""
