"""Surveys a topic, digs into its gaps, and tests each finding before it is reported."""
