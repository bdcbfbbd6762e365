"""Patch series and reports."""
