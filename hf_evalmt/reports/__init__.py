"""HTML reports for human review."""
