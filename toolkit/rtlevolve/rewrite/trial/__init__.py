"""Runs the view of a module on sample values, to suggest facts that the gate then proves."""
