"""Online dictionary learning."""
