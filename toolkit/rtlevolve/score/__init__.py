"""Area, delay and power from synthesis."""
