"""The demo and its sample."""
