"""Engines that run a translator."""
