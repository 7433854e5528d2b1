"""Which rounding each runtime's kernel has. Only `observe` needs them, for its last bits."""

from accaudit.graph import Layer
from accaudit.steps import rounding
from accaudit.steps.rounding import Method, Rounding
from accaudit.targets import litert, tflite_micro

IN_FLOAT32 = Rounding(rounding.to_even, rounding.in_single)  # ONNX Runtime's, on every processor


def micro(layer: Layer, cpu: str) -> Rounding:
    return _fixed(rounding.once_by_15_bits if _is_wide(layer) else rounding.twice)


def reference(layer: Layer, cpu: str) -> Rounding:
    return _fixed(rounding.to_nearest) if layer.form == "dense" else micro(layer, cpu)


def builtin(layer: Layer, cpu: str) -> Rounding:
    wide = _is_wide(layer) and (layer.form != "dense" or layer.declared_bits == 64)
    grouped = layer.form == "conv" and layer.window and layer.window.groups > 1
    if wide or grouped or layer.form == "matmul":
        return reference(layer, cpu)
    unsigned = layer.input.type == "uint8"
    if layer.form == "depthwise" and cpu != "x86" and _takes_assembly(layer):
        return _fixed(rounding.before_the_shift)
    if layer.form == "depthwise":
        return _fixed(rounding.twice if unsigned else rounding.twice_in_lanes)
    if layer.form == "transposed":
        return _fixed(rounding.twice_in_runs if unsigned else rounding.twice_in_lanes)
    return _fixed(rounding.once if cpu != "x86" and litert.takes_ruy(layer) else rounding.twice_up)


def xnnpack(layer: Layer, cpu: str) -> Rounding:
    """For a layer that the delegate takes."""
    if cpu == "x86" or layer.input.type != "uint8":
        return IN_FLOAT32
    narrow = cpu == "cortex-a53" and not (layer.one_filter_a_group and layer.terms <= 25)
    return Rounding(rounding.through_16_bits if narrow else rounding.once, rounding.in_single)


def _fixed(method: Method) -> Rounding:
    return Rounding(method, rounding.in_double)


def _is_wide(layer: Layer) -> bool:
    register = tflite_micro.portable(layer).register
    return register is not None and register.bits > 32


def _takes_assembly(layer: Layer) -> bool:
    """As Fast3x3FilterKernelSupported in LiteRT's depthwiseconv_3x3_filter_common.h."""
    window = layer.window
    assert window is not None and layer.multiplier is not None
    if window.kernel != (3, 3) or window.dilations != (1, 1) or not layer.one_filter_a_group:
        return False
    sizes = [size or 4 for size in window.input_size]
    pads = {window.pads(*axis) for axis in enumerate(sizes)}
    return (
        window.strides in ((1, 1), (2, 2))
        and window.groups % 8 == 0
        and pads in ({(0, 0)}, {(1, 1)})
        and (min(sizes) > 1 or max(sizes) == 1)
        and (layer.input.type == "int8" or layer.multiplier.max() < 1)
    )
