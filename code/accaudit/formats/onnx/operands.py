"""The operands of an ONNX product, and the layer that they make."""

import math
from typing import Any

import numpy as np

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.onnx.constants import constant
from accaudit.formats.onnx.shapes import channel_axis_of, window_of
from accaudit.graph import (
    CODES,
    ZERO,
    Array,
    Factor,
    Form,
    Layer,
    Node,
    Operand,
    Value,
    count_terms,
    either_matmul,
    product,
)


def operand_of(codes: Value, scale: Value | None, zero_point: Value | None) -> Operand:
    type_ = codes.type or (zero_point.type if zero_point else "")
    if not type_:
        raise NotUnderstood("the type of an operand is not declared and cannot be inferred")
    scales, zeros = _vector(scale) if scale else None, _vector(zero_point) if zero_point else ZERO
    if zeros is not None and type_ in CODES and zeros.dtype.kind not in "iu":
        raise ModelError(f"the zero point of '{codes.name}' is not an integer")
    return Operand(codes, type_, scales, zeros, zero_point_value=zero_point)


def factor_of(codes: Value, scale: Value | None, zero_point: Value | None) -> Factor:
    operand, stored = operand_of(codes, scale, zero_point), constant(codes)
    if stored is None:
        return Factor(operand)
    held = CODES.get(stored.dtype.name)
    if held is None or operand.codes.lo < held.lo or operand.codes.hi > held.hi:
        raise ModelError(f"'{codes.name}' is declared {operand.type}, but holds {stored.dtype}")
    return Factor(operand, stored)


def _vector(value: Value) -> Array | None:
    stored = constant(value)
    if stored is not None and stored.size == 0:
        raise ModelError(f"'{value.name}' is empty")
    return None if stored is None else stored.reshape(-1)


def bias_of(value: Value | None) -> Array | None:
    if value is None:
        return None
    if (stored := constant(value)) is None:
        raise NotUnderstood("its bias is computed at run time")
    return channel_vector(stored)


def channel_vector(bias: Array) -> Array:
    if bias.ndim and bias.size != bias.shape[-1]:
        raise NotUnderstood("its bias differs from place to place")
    return bias.reshape(-1)


def _convolution(node: Node, source: Factor, weight: Factor, **details: Any) -> Layer:
    shape, transposed = weight.shape, node.op == "ConvTranspose"
    count_terms(shape or None)
    sizes = [size or 0 for size in shape]
    if len(sizes) < 3:
        raise ModelError(f"its filter has {len(sizes)} axes, not 3 or more")
    window, weights = window_of(node, tuple(sizes[2:])), weight.codes
    if sizes[0] % window.groups:
        raise ModelError(f"{window.groups} groups do not divide its channels")
    depth = sizes[0] // window.groups if transposed else sizes[1]
    if weights is not None and transposed:
        grouped = weights.reshape(window.groups, depth, *sizes[1:])
        weights = np.moveaxis(grouped, 1, -1).reshape(-1, *sizes[2:], depth)
    elif weights is not None:
        weights = np.moveaxis(weights, 1, -1)
    form: Form = "transposed" if transposed else "depthwise" if depth == 1 else "conv"
    terms = depth * math.prod(window.kernel)
    details |= {"weights": weights, "window": window, "axes": (channel_axis_of(node),)}
    return product(node.site, form, terms, source, weight, int(transposed), **details)


def multiplication(node: Node, left: Factor, right: Factor, **details: Any) -> Layer:
    if "Conv" in node.op:
        return _convolution(node, left, right, **details)
    flips = node.option("transA", 0), node.option("transB", 0)
    return either_matmul(node.site, left, right, flips, **details)
