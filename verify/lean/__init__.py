"""Checks Lean 4 proofs: compiled in one sandbox, audited in another."""
