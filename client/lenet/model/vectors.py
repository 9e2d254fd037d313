"""One ONNX file for processors of both vector widths.

LeNet-5's first layers are quickest in one layout with AVX2, and in another with AVX-512. The graph holds both, under
an `If` on a constant. A runtime resolves that as it loads the file, so the other branch costs nothing.
"""

import cv2

NARROW, WIDE = VECTOR_BITS = (256, 512)  # AVX2, which is also for every other kind of processor; and AVX-512
IS_WIDE = "lenet.is_wide"  # the constant, which is false in the file
_AVX_512F = 13  # OpenCV's number for it, which its Python module does not name


def for_this_processor(graph: bytes) -> bytes:
    return widened(graph) if cv2.checkHardwareSupport(_AVX_512F) else graph


def widened(graph: bytes) -> bytes:
    """With the constant true. Its one byte follows its name, as field 9 of a `TensorProto`; to parse the file would
    take the `onnx` package.
    """
    start = IS_WIDE.encode() + b"J\x01"
    return graph.replace(start + b"\x00", start + b"\x01")
