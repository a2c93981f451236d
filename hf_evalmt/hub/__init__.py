"""Handing models on: export, model cards and the Hub."""
