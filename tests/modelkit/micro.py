"""TFLite Micro, with few imports, so that its process starts again quickly after an abort."""

import numpy as np
from tflite_micro.python.tflite_micro import runtime


def run_micro(model, *inputs):
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=2**22)
    for number, values in enumerate(inputs):
        details = interpreter.get_input_details(number)
        codes = np.asarray(values).astype(details["dtype"]).reshape(details["shape"])
        interpreter.set_input(codes, number)
    interpreter.invoke()
    return np.array(interpreter.get_output(0))
