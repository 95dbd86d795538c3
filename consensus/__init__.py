"""Folds records into statuses and the ledger. Pure: no I/O, clock or randomness."""
