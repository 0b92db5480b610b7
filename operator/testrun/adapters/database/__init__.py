"""Results and history, in SQLite."""
