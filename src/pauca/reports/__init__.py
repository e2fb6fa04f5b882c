"""What each HTML page says, beside its template."""
