from lenet_serving.page_model import TritonPythonModel  # noqa: F401
