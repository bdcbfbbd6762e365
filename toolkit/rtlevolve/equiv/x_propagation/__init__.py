"""An x that the original ignores must spread no further in the rewrite."""
