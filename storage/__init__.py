"""Keeps records: memory, LMDB, S3 and git."""
