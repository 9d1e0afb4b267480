"""Reading and writing files: the run directory, stored fields, media, ONNX."""
