"""Choosing the number of factors, hidden units and clusters by the evidence."""
