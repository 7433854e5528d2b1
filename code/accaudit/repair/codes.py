"""Repairs that change how a layer's weights or its bias are coded."""

from dataclasses import replace

import numpy as np

from accaudit.graph import CODES, ZERO, Array, Bounds, Layer, output_codes
from accaudit.proof.repairable import has_float_weights
from accaudit.repair.cases import EXACT, ROUNDING, Case, Effect, Proposal, channels_of
from accaudit.repair.rewriting import proposal, realized, rewritten
from accaudit.repair.shrinking import needs_room
from accaudit.steps import remedies
from accaudit.steps.accumulator import Accumulator
from accaudit.steps.partial_sums import Sixteenfold


def unsigned(case: Case) -> Proposal | None:
    """Kernels for two unsigned operands form no pairs, and their 32 bits wrap without harm."""
    kinds = ("pair-saturation", "intermediate")
    layers = (each.layer for each in case.found if each.step.kind in kinds)
    layer = next((each for each in layers if "int8" in (each.input.type, each.weight.type)), None)
    if layer is None or not case.editor.has_unsigned_forms:
        return None
    detail = "its int8 codes and their zero points are uint8, 128 higher"
    effect = EXACT
    if has_float_weights(layer):
        detail = "its float weights are the codes that the runtime made of them, as uint8"
        effect = proposal(case, "unsigned", detail, layer, layer).effect
    return Proposal("unsigned", detail, layer, lambda e: e.make_unsigned(case.node, layer), effect)


def unsigned_unless_shrunk(case: Case) -> Proposal | None:
    """Weights that must shrink anyway may then need no slower kernel."""
    full = [each for each in case.found if isinstance(each.step, Accumulator)]
    must_shrink = any((each.fault.channels & ~case.lost(each.layer)).any() for each in full)
    return None if must_shrink else unsigned(case)


def wider_weights(case: Case) -> Proposal | None:
    for layer, step, fault in case.found:
        has_no_kernel = isinstance(fault.remedy, remedies.LeaveInFloat) and layer.weight.bits < 8
        if layer.weights is not None and (isinstance(step, Sixteenfold) or has_no_kernel):
            new = replace(layer, weight=replace(layer.weight, type="int8"))
            made = proposal(case, "wider-weights", "its weights are stored as int8", layer, new)
            # With a float input, the kernel for int8 quantizes that in another way.
            return replace(made, effect=ROUNDING) if layer.input.value.is_float else made
    return None


def scale_for_each_channel(case: Case) -> Proposal | None:
    for layer, _, _ in case.asking(remedies.LeaveInFloat):
        if layer.form in ("conv", "depthwise") and layer.weights is not None:
            factors, detail = np.ones(layer.channels), "its scale is repeated for each channel"
            return proposal(case, "conform", detail, layer, rewritten(layer, factors), factors)
    return None


def conform(case: Case) -> Proposal | None:
    """Give the weights and the bias the quantization that kernels take for granted."""
    words = {
        remedies.OneWeightScale: "its weights have one scale",
        remedies.ZeroPointOfZero: "its weights have a zero point of 0",
        remedies.MatchBias: "its bias has the unit of its sum",
    }
    found = [each for each in case.asking(*words) if each.layer.weights is not None]
    if not found or (layer := found[0].layer).weight.scale is None:
        return None
    asked, weight = {type(each.fault.remedy) for each in found}, layer.weight
    scale, zero_point, true = layer.weight.scale, weight.zero_point, case.true_bias(layer)
    assert zero_point is not None
    if weight.zero_points == (0, 0) or weight.type == "uint8":
        asked.discard(remedies.ZeroPointOfZero)  # which then concerns an activation
    is_single = remedies.OneWeightScale in asked or len(scale) == 1
    factors = scale.max() / np.where(scale > 0, scale, scale.max()) if is_single else np.ones(1)
    if remedies.ZeroPointOfZero in asked:
        zero_point = ZERO
    elif is_single and weight.zero_points.lo != weight.zero_points.hi:
        zero_point = np.array([128])
    growth = np.maximum(_to_fit(layer, zero_point, true) / factors, 1)
    factors = realized(layer, factors * (growth.max() if is_single else growth))
    new = rewritten(layer, factors, zero_point=zero_point, bias=true)
    if is_single and new.weight.scale is not None:
        single = replace(new.weight, scale=new.weight.scale.max(keepdims=True))
        new = replace(new, weight=replace(single, zero_point=zero_point[:1]))
    detail = ", and ".join(text for remedy, text in words.items() if remedy in asked)
    return proposal(case, "conform", detail, layer, new, factors) if asked else None


def _to_fit(layer: Layer, zero_point: Array, bias: Array | None) -> Array:
    """What each channel must be divided by, to stay within its types."""
    assert layer.weights is not None and layer.weight.zero_point is not None
    rows, old = layer.weights.reshape(layer.channels, -1), layer.weight.zero_point.astype(float)
    lo, hi = (end - zero_point.astype(float) for end in CODES[layer.weight.type])
    ratios = [(rows.min(1) - old) / np.minimum(lo, -0.5), (rows.max(1) - old) / np.maximum(hi, 0.5)]
    if bias is not None and layer.bias is not None:
        ratios.append(np.abs(bias) / (0.99 * CODES[layer.bias.dtype.name].hi) + 0 * ratios[0])
    return np.asarray(np.max(ratios, axis=0))


def trimmed_bias(case: Case) -> Proposal | None:
    """A bias that holds the output at its limit for every input can be smaller, and still do so."""
    found = [each for each in case.found if needs_room(each) or each.step.kind == "requantization"]
    layer = next((each.layer for each in found if each.layer.weights is not None), None)
    if layer is None or layer.bias is None or layer.output is None or layer.multiplier is None:
        return None
    bounds, gain, limits = Bounds(layer), layer.multiplier, layer.output.codes
    codes = output_codes(layer, bounds.final)
    if codes is None or gain.min() <= 0 or case.true_bias(layer) is not None:
        return None
    # Two codes and two units past each limit, with room for a multiplier of 15 bits.
    past = np.array([[limits.lo - 2], [limits.hi + 2]]) - layer.output.zero_points.lo
    low, high = past / gain * (1 + 2.0**-12) + [[-3], [3]]
    bias, chosen = bounds.bias.copy(), channels_of(found, layer) & ~bounds.clipped
    for channel in np.flatnonzero(chosen):
        least, most = (int(end[channel]) for end in bounds.final)
        if (excess := least - int(high[channel])) > 0 and bias[channel] > 0:
            bias[channel] -= min(excess, bias[channel])
        elif (excess := int(low[channel]) - most) > 0 and bias[channel] < 0:
            bias[channel] += min(excess, -bias[channel])
    if np.array_equal(bias, bounds.bias):
        return None
    detail = "the bias is smaller, and still holds the output at its limit for every input"
    new = replace(layer, bias=bias.astype(layer.bias.dtype))
    made = proposal(case, "trimmed-bias", detail, layer, new)
    return made if made.effect.exact else None


def off_the_lowest_code(case: Case) -> Proposal | None:
    found = case.asking(remedies.SymmetricWeights, remedies.AvoidLowestCode)
    if not found:
        return None
    if found[0].layer.weights is None:
        return _clipped_operand(case, found[0].layer)
    layer = case.alike(found[0].layer)[0]
    weights, zero_point, (lo, hi) = layer.weights, layer.weight.zero_point, CODES[layer.weight.type]
    assert weights is not None
    if zero_point is None:
        return None
    has_room = weights.max() < hi and layer.weight.zero_points.hi < hi
    if layer.weight.type == "uint8" and (has_room or layer.weight.zero_points.lo == lo):
        detail = "its weight codes and their zero point are 1 higher"
        new = rewritten(layer, np.ones(1), zero_point=zero_point + 1)
    else:
        detail, codes = f"weights of {lo} are {lo + 1}", weights.copy("K")
        chosen = channels_of(found, layer)
        codes[chosen] = np.maximum(codes[chosen], lo + 1)
        new = replace(layer, weights=codes)
    return proposal(case, "lowest-code", detail, layer, new)


def _clipped_operand(case: Case, layer: Layer) -> Proposal:
    source, lo = layer.input, CODES[layer.weight.type].lo
    reach = layer.terms * max(abs(code - z) for code in source.codes for z in source.zero_points)
    gain = 1.0 if layer.multiplier is None else float(np.abs(layer.multiplier).max())
    detail = f"a new operator turns each {lo} of its second operand into {lo + 1}"
    effect = Effect(False, reach * gain, 1.0)
    return Proposal(
        "lowest-code",
        detail,
        layer,
        lambda editor: editor.raise_lowest_code(case.node, layer),
        effect,
    )
