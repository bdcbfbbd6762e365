"""Turns a rewrite into source text that its owner would merge."""
