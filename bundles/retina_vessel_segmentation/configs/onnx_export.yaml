# The --args_file of `monai.bundle onnx_export`, for a network that takes any size.

input_shape: [1, 3, 32, 32]
use_trace: true
converter_kwargs:
  input_names: [image]
  output_names: [pred]
  dynamic_axes: {image: [0, 2, 3], pred: [0, 2, 3]}
  opset_version: 18
