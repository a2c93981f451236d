"""The analyses of both papers, as numbers, tables and plots."""
