"""Build an ONNX graph node by node, and put idle or real nodes on its edges."""

from itertools import count
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT
# The first opset in which an operator takes as inputs what it once took as attributes.
_AS_INPUTS = {"Clip": 11, "Pad": 11, "Split": 13, "Squeeze": 13, "Unsqueeze": 13, "ReduceMax": 18}


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    type: str = "float32"


def element(type_):
    return helper.np_dtype_to_tensor_dtype(np.dtype(type_))


class Builder:
    def __init__(self, draw, opset):
        self.draw, self.opset, self._numbers = draw, opset, count()
        self.nodes, self.inputs, self.outputs, self.stored, self.functions = [], [], [], [], []

    def pick(self, *options):
        return self.draw(st.sampled_from(options))

    def one_in(self, number):
        return self.pick(*range(number)) == number - 1

    def name(self):
        return f"v{next(self._numbers)}"

    def input(self, shape, type_="float32", open_batch=False):
        sizes = ["batch", *shape[1:]] if open_batch else shape
        self.inputs.append(
            helper.make_tensor_value_info(name := self.name(), element(type_), sizes)
        )
        return Tensor(name, shape, type_)

    def output(self, x):
        if x.name not in [value.name for value in self.outputs]:
            self.outputs.append(helper.make_tensor_value_info(x.name, element(x.type), None))

    def constant(self, values, type_=None, as_node=False):
        array, name = np.asarray(values, type_), self.name()
        if as_node:
            self.nodes.append(
                helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
            )
        else:
            self.stored.append(numpy_helper.from_array(array, name))
        return Tensor(name, array.shape, array.dtype.name)

    def op(self, op, *inputs, shape=None, type_=None, **attributes):
        """Arrays among the inputs become constants. The result is like the first input."""
        given = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        names = [x.name if x else "" for x in given]
        self.nodes.append(helper.make_node(op, names, [name := self.name()], **attributes))
        return Tensor(
            name, given[0].shape if shape is None else tuple(shape), type_ or given[0].type
        )

    def versioned(self, op, x, shape=None, attributes=(), **values):
        """``values`` are inputs or attributes, as the opset has it."""
        if self.opset >= _AS_INPUTS[op]:
            return self.op(
                op, x, *map(np.asarray, values.values()), shape=shape, **dict(attributes)
            )
        values = {name: np.asarray(value).tolist() for name, value in values.items()}
        return self.op(op, x, shape=shape, **values, **dict(attributes))

    def in_function(self, build):
        """Move the nodes that ``build`` adds into a function, and call it."""
        start = len(self.nodes)
        result = build()
        body, self.nodes = self.nodes[start:], self.nodes[:start]
        made = {name for node in body for name in node.output}
        nested = any(attribute.HasField("g") for node in body for attribute in node.attribute)
        if result.name not in made or nested or made & {value.name for value in self.outputs}:
            self.nodes += body
            return result
        given = list(dict.fromkeys(n for node in body for n in node.input if n and n not in made))
        name = self.name()
        self.functions.append(
            helper.make_function("local", name, given, [result.name], body, self.opsets())
        )
        self.nodes.append(helper.make_node(name, given, [result.name], domain="local"))
        return result

    def in_branch(self, build, condition):
        """Move them into both branches of an If."""
        branches = {}
        for key in ("then_branch", "else_branch"):
            start = len(self.nodes)
            result = build()
            body, self.nodes = self.nodes[start:], self.nodes[:start]
            declared = helper.make_tensor_value_info(result.name, element(result.type), None)
            branches[key] = helper.make_graph(body, key, [], [declared])
        return self.op("If", condition, shape=result.shape, type_=result.type, **branches)

    def condition(self):
        return self.constant(True) if self.one_in(3) else self.input((), "bool")

    def opsets(self):
        versions = {"": self.opset, "com.microsoft": 1, "local": 1}
        return [helper.make_opsetid(*entry) for entry in versions.items()]

    def model(self):
        graph = helper.make_graph(self.nodes, "graph", self.inputs, self.outputs, self.stored)
        return helper.make_model(
            graph, opset_imports=self.opsets(), ir_version=10, functions=self.functions
        )

    def edge(self, x, changes=None):
        """A few nodes that keep the shape, and side readers of the values between them."""
        for _ in range(self.pick(*[0] * 12, 1, 1, 1, 1, 2, 3)):
            self.side_reader(x)
            options = changes or self.pick(IDLE, IDLE, IDLE, ON_CODES, ON_CODES, REAL)
            x = options[self.pick(*options)](self, x)
        self.side_reader(x)
        return x

    def side_reader(self, x):
        if self.one_in(16):
            SIDE_READERS[self.pick(*SIDE_READERS)](self, x)


def _number(b, x, value):
    return b.constant(np.full(b.pick((), (1,), x.shape[-1:]), value), x.type)


def _transposes(b, x):
    order = list(range(len(x.shape)))[::-1]
    return b.op("Transpose", b.op("Transpose", x, perm=order), perm=order)


def _casts(b, x):
    other = b.pick("float16", "float64")
    return b.op("Cast", b.op("Cast", x, to=element(other)), to=element(x.type))


def _ones_like(b, x):
    one = numpy_helper.from_array(np.ones(1, x.type))
    return b.op("Mul", x, b.op("ConstantOfShape", b.op("Shape", x), value=one))


def _normalized(b, x):
    if len(x.shape) < 2:
        return x
    return b.op("BatchNormalization", x, *(np.full(x.shape[1], n, x.type) for n in (2, 1, 0, 1)))


def _requantized(b, x):
    scale, zero = np.array(b.pick(1, 0.5), x.type), b.pick(np.uint8(0), np.uint8(100), np.int8(0))
    return b.op("DequantizeLinear", b.op("QuantizeLinear", x, scale, zero), scale, zero)


def _pooled(b, x):
    return b.op("MaxPool", x, kernel_shape=[1] * (len(x.shape) - 2)) if len(x.shape) > 2 else x


ON_CODES = {
    "Identity": lambda b, x: b.op("Identity", x),
    "Cast": lambda b, x: b.op("Cast", x, to=element(x.type)),
    "Reshape": lambda b, x: b.op("Reshape", x, [-1, *x.shape[1:]]),
    "Reshape twice": lambda b, x: b.op("Reshape", b.op("Reshape", x, [-1]), [-1, *x.shape[1:]]),
    "Transposes": _transposes,
    "Slice": lambda b, x: b.op("Slice", x, [0], [2**63 - 1], [0]),
    "Squeeze": lambda b, x: b.versioned("Squeeze", b.versioned("Unsqueeze", x, axes=[0]), axes=[0]),
    "Expand": lambda b, x: b.op("Expand", x, b.pick([1], [1, *x.shape[1:]], list(x.shape))),
    "Concat": lambda b, x: b.op("Concat", x, axis=0),
}
IDLE = ON_CODES | {
    "Dropout": lambda b, x: b.op("Dropout", x),
    "CastLike": lambda b, x: b.op("CastLike", x, np.zeros(1, x.type)) if b.opset >= 15 else x,
    "Casts": _casts,
    "Mul": lambda b, x: b.op("Mul", x, _number(b, x, 1)),
    "Mul, reversed": lambda b, x: b.op("Mul", _number(b, x, 1), x, shape=x.shape),
    "Mul by a folded 1": lambda b, x: b.op("Mul", x, b.op("Exp", np.zeros((), x.type))),
    "Mul by ones": _ones_like,
    "Div": lambda b, x: b.op("Div", x, _number(b, x, 1)),
    "Add": lambda b, x: b.op("Add", x, _number(b, x, 0)),
    "Sub": lambda b, x: b.op("Sub", x, _number(b, x, 0)),
    "Pow": lambda b, x: b.op("Pow", x, _number(b, x, 1)),
    "Sum": lambda b, x: b.op(b.pick("Sum", "Max", "Min", "Mean"), x),
    "Neg twice": lambda b, x: b.op("Neg", b.op("Neg", x)),
    "Where": lambda b, x: b.op("Where", np.array(True), x, x, shape=x.shape, type_=x.type),
    "Reshape to its Shape": lambda b, x: b.op("Reshape", x, b.op("Shape", x)),
    "Transpose": lambda b, x: b.op("Transpose", x, perm=list(range(len(x.shape)))),
    "Flatten": lambda b, x: b.op("Flatten", x) if len(x.shape) == 2 else x,
    "Gather": lambda b, x: b.op("Gather", x, np.arange(x.shape[-1]), axis=len(x.shape) - 1),
    "Tile": lambda b, x: b.op("Tile", x, [1] * len(x.shape)),
    "Split": lambda b, x: b.versioned(
        "Split", x, None, {"axis": len(x.shape) - 1}, split=x.shape[-1:]
    ),
    "Pad": lambda b, x: b.versioned("Pad", x, pads=[0, 0] * len(x.shape)),
    "Resize": lambda b, x: (
        b.op("Resize", x, None, np.ones(len(x.shape), "f")) if b.opset >= 13 else x
    ),
    "MaxPool": _pooled,
    "wide Clip": lambda b, x: b.versioned(
        "Clip", x, min=np.array(-6e4, x.type), max=np.array(6e4, x.type)
    ),
    "If": lambda b, x: b.in_branch(lambda: b.op("Identity", x), b.condition()),
    "function": lambda b, x: b.in_function(lambda: b.op("Identity", x)),
    "another pair": _requantized,
}
REAL = {
    "Relu": lambda b, x: b.op("Relu", x),
    "Clip": lambda b, x: b.versioned(
        "Clip", x, min=np.array(0, x.type), max=np.array(b.pick(6, 255), x.type)
    ),
    "unary": lambda b, x: b.op(b.pick("Sigmoid", "Neg", "Abs", "Softmax", "LeakyRelu"), x),
    "by a constant": lambda b, x: b.op(b.pick("Mul", "Add", "Div", "Sub"), x, _number(b, x, 2)),
    "by itself": lambda b, x: b.op(b.pick("Mul", "Add"), x, x),
    "BatchNormalization": _normalized,
}
SIDE_READERS = {
    "output": Builder.output,
    "Identity": lambda b, x: b.output(b.op("Identity", x)),
    "Cast": lambda b, x: b.output(b.op("Cast", x, to=TensorProto.DOUBLE, type_="float64")),
    "Transpose": lambda b, x: b.output(b.op("Transpose", x)),
    "Shape": lambda b, x: b.output(b.op(b.pick("Shape", "Size"), x, type_="int64")),
    "Shape of a Cast": lambda b, x: b.output(
        b.op("Shape", b.op("Cast", x, to=TensorProto.DOUBLE), type_="int64")
    ),
    "unused": lambda b, x: b.op("Cast", x, to=TensorProto.DOUBLE),
}
