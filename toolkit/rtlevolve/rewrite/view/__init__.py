"""The elaborated dataflow of a design, and what can be deduced from it."""
