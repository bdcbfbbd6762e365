"""Looks at a project, and writes the rtlevolve.toml that fits it."""
