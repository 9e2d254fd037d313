from lenet_serving.image_model import TritonPythonModel  # noqa: F401
