"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010)."""
