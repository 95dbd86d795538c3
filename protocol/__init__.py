"""What a record is: kinds, encoding, ids, keys, wire messages, limits, and how its text is shown. Pure."""
