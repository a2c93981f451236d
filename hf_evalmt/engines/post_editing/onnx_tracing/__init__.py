"""A fast torch-to-ONNX converter for the operators that the post-editor uses. Start at `tracer.py`."""
