"""Neural codes: measures of sparseness, binary codes, associative memories and local rules."""
