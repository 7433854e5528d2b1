"""TFLite Micro, apart from the model builders so that it starts again quickly after an abort."""

import numpy as np

from accaudit.graph import Array


def run_micro(model: bytes, codes: Array) -> Array:
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(model, arena_size=2**22)
    interpreter.set_input(codes.reshape(interpreter.get_input_details(0)["shape"]), 0)
    interpreter.invoke()
    return np.array(interpreter.get_output(0))
