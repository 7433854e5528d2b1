"""Types, shapes, folded constants and ranges, against the cases of ONNX's own test suite."""

import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from accaudit.errors import NotUnderstood
from accaudit.formats import read_model
from accaudit.formats.onnx import constants, ranges, shapes
from accaudit.graph import CODES


@pytest.fixture(scope="module")
def cases():
    """Each one-node model whose inputs and outputs are plain arrays."""
    with warnings.catch_warnings(action="ignore"):
        every = collect_testcases(None)
    plain = (np.ndarray, np.generic)
    return [
        (case.name, case.model, *case.data_sets[0])
        for case in every
        if [node.op_type in shapes._RULES.keys() | {"Split"} for node in case.model.graph.node]
        == [True]
        and all(isinstance(part, plain) for parts in case.data_sets[0] for part in parts)
    ]


def results(save, original, inputs, computed):
    """The outputs of a copy in which all but the first ``computed`` inputs are stored."""
    (built := onnx.ModelProto()).CopyFrom(original)
    for declared, values in list(zip(built.graph.input, inputs, strict=True))[computed:]:
        built.graph.initializer.append(numpy_helper.from_array(np.asarray(values), declared.name))
    del built.graph.input[computed:]
    for declared in built.graph.output:
        declared.ClearField("type")
    return read_model(save(built)).graph.nodes[0].outputs


def test_with_stored_inputs_each_known_size_and_value_is_right(cases, save):
    shaped, folded = Counter(), Counter()
    for name, built, inputs, outputs in cases:
        op, values = built.graph.node[0].op_type, results(save, built, inputs, 0)
        for value, expected in zip(filter(lambda v: v.name, values), outputs, strict=True):
            if value.shape is not None:
                sizes = zip(value.shape, expected.shape, strict=True)
                assert all(ours in (None, right) for ours, right in sizes), name
                shaped[op] += None not in value.shape
            if value.type in CODES or expected.dtype.kind in "iu":
                assert value.type == expected.dtype.name, name
            try:
                stored = value.stored()
            except NotUnderstood:
                continue
            if stored is not None:
                assert stored.dtype.kind == "i" or stored.dtype == expected.dtype, name
                np.testing.assert_allclose(
                    stored, expected.astype(stored.dtype), 1e-6, 0, err_msg=name
                )
                folded[op] += 1
    tested = {built.graph.node[0].op_type for _, built, _, _ in cases}
    assert tested - set(+shaped) <= {"Range"}
    assert tested & constants.FOLDS.keys() <= set(folded)


def test_with_a_computed_input_each_result_is_within_its_range(cases, save):
    narrowed = set()
    for name, built, inputs, outputs in cases:
        value = results(save, built, inputs, 1)[0]
        if value.type in CODES and outputs[0].size:
            lo, hi = ranges.range_of(value)
            expected = outputs[0].astype(object)
            assert np.all(lo <= expected) and np.all(expected <= hi), name
            if (np.min(lo), np.max(hi)) != CODES[value.type]:
                narrowed.add(built.graph.node[0].op_type)
    assert {"Clip", "Div", "Max", "Min", "MatMulInteger", "ConvInteger"} <= narrowed
