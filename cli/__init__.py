"""What people and agents run."""
