"""The trainer, its callbacks, and the task-specific training code."""
