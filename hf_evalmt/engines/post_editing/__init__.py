"""Engines that run a post-editor."""
