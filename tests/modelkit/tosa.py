"""One sum and its rescale, run on the TOSA reference model."""

import numpy as np
import tosa_tools.tosa_reference_model as reference
import tosa_tools.tosa_serializer as ts

SHAPE = (1, 1, 1, 1)


def typed(name):
    return getattr(ts.DType, name.upper())


class Chain:
    """Operators, each of which takes the result of the one before."""

    def __init__(self, codes):
        self.graph, self.codes, self.last = ts.TosaSerializer(), codes, "x"
        self.block, self.type = self.graph.currRegion.currBasicBlock, codes.dtype.name
        self.block.addTensor("x", codes.shape, typed(self.type))
        self.block.addInput("x")

    def add(self, op, attribute, constants, result):
        names = [f"{op}{number}" for number in range(len(constants))]
        for name, (type_, values) in zip(names, constants, strict=True):
            array = np.asarray(values, type_.replace("48", "64"))
            self.graph.addConst(array.shape, typed(type_), array, name)
        self.block.addTensor(op, SHAPE, typed(result))
        self.graph.addOperator(getattr(ts.Op, op), [self.last, *names], [op], attribute)
        self.last, self.type = op, result
        return self

    def rescale(self, multiplier, shift, result, zero_point=0):
        """``sum * multiplier >> shift``, with a 16-bit multiplier if the sum has 48 bits."""
        narrow, attribute = self.type == "int32", ts.TosaSerializerAttribute()
        attribute.RescaleAttribute(narrow, ts.RoundingMode.SINGLE_ROUND, False, False, False)
        factor = "int32" if narrow else "int16", [multiplier]
        constants = [factor, ("int8", [shift]), (self.type, [0]), (result, [zero_point])]
        return self.add("RESCALE", attribute, constants, result)

    def run(self):
        """The one output, which cannot have 48 bits, or None if it is unpredictable."""
        self.block.addOutput(self.last)
        outputs, status = reference.run(self.graph.serialize(), [self.codes])
        assert status != reference.GraphStatus.TOSA_ERROR
        return outputs[0].item() if status == reference.GraphStatus.TOSA_VALID else None


def convolve(codes, weights, *, zero_point=0, bias=0, input_type="int8"):
    wide, shape = {"int8": "int32", "int16": "int48"}[input_type], (1, 1, 1, -1)
    attribute = ts.TosaSerializerAttribute()
    attribute.Conv2dAttribute([0] * 4, [1, 1], [1, 1], False, typed(wide))
    filters = "int8", np.reshape(weights, shape)
    constants = [filters, (wide, [bias]), (input_type, [zero_point]), ("int8", [0])]
    chain = Chain(np.asarray(codes, input_type).reshape(shape))
    return chain.add("CONV2D", attribute, constants, wide)


def average(codes):
    """Of one row of int16 codes."""
    attribute = ts.TosaSerializerAttribute()
    attribute.AvgPool2dAttribute([1, len(codes)], [1, 1], [0] * 4, ts.DType.INT32)
    chain = Chain(np.asarray(codes, "int16").reshape(1, 1, -1, 1))
    return chain.add("AVG_POOL2D", attribute, [("int16", [0])] * 2, "int16")
