"""The search for the most accurate linear boundary: better lines from one side, proofs from the other."""
