"""Sources as an immutable Design, and its word- and bit-level graphs."""
