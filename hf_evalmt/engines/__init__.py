"""Inference engines, which map token ids to token ids and scores, and the cache of converted models."""
