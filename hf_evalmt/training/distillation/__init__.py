"""Knowledge distillation of a post-editor into a smaller one."""
