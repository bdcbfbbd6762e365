"""Analyses and rewrite rules."""
