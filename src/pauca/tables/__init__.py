"""Users' tables: their cells, the type of each column, and values for their gaps."""
