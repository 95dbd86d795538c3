"""The main job on four local validators."""
