"""What a record is: kinds, encoding, ids, keys, wire messages and limits. Pure."""
