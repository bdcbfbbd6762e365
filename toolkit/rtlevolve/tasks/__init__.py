"""Wires mutators and an evaluator to the search engine."""
