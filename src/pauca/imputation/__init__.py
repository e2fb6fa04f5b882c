"""The imputer: an average of many models of a table, stacked on held-out cells."""
