"""`PostEditor`: candidate generation, edit selection and quality estimation."""
