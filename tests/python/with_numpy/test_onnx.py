import json
import sys

import numpy as np
import onnx
import ptxgen
import ptxgen.onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from ptxgen.onnx.__main__ import main
from weights import assert_near, normal

FLOAT = onnx.TensorProto.FLOAT


def model_of(nodes, inputs, constants={}, opset=18, kind=FLOAT):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(nodes[-1].output[0], kind, None)],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def check(model, inputs):
    (actual,), (expected,) = ptxgen.onnx.run(model, inputs), ReferenceEvaluator(model).run(None, inputs)
    assert_near(actual, expected, 1e-5)


@pytest.mark.parametrize(
    "kind, shapes, attributes",
    [
        ("Einsum", [(2, 3, 4), (4,)], {"equation": "...j, j"}),
        ("MatMul", [(2, 1, 3, 4), (5, 4, 2)], {}),
        ("MatMul", [(4,), (2, 4, 3)], {}),
        ("MatMul", [(4,), (4,)], {}),
        ("Gemm", [(4, 3), (5, 4)], {"transA": 1, "transB": 1}),
        ("Gemm", [(3, 4), (4, 5), (3, 1)], {"alpha": 0.3, "beta": -2.0}),
        ("Gemm", [(3, 4), (4, 5), ()], {}),
        ("Transpose", [(2, 3, 4)], {}),
        ("Transpose", [(2, 3, 4)], {"perm": [1, 2, 0]}),
        ("ReduceSum", [(2, 3, 4)], {}),
        ("ReduceSum", [(2, 3, 4)], {"axes": [-1, 0], "keepdims": 0}),
    ],
)
def test_nodes(kind, shapes, attributes):
    inputs = dict(zip("abc", shapes))
    model = model_of([helper.make_node(kind, list(inputs), ["y"], **attributes)], inputs, opset=12)
    check(model, {name: normal(*shape) for name, shape in inputs.items()})


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="this onnx is too old")
@pytest.mark.parametrize("shape", [(4,), (2, 4, 3)])
def test_a_gemm_of_any_rank(shape):
    inputs = {"a": normal(*shape), "b": normal(4, 5), "c": normal(5)}
    node = helper.make_node("Gemm", list(inputs), ["y"], transA=1)
    check(model_of([node], {name: array.shape for name, array in inputs.items()}, opset=29), inputs)


def layers():
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["first"]),
        helper.make_node("MatMul", ["first", "w"], ["second"]),
        helper.make_node("Constant", [], ["axes"], value_ints=[1]),
        helper.make_node("ReduceSum", ["second", "axes"], ["pooled"], keepdims=0),
        helper.make_node("Gemm", ["pooled", "w", "bias"], ["y"]),
    ]
    return model_of(nodes, {"x": ["batch size", None, 4]}, {"w": normal(4, 4), "bias": normal(4)})


def test_symbolic_dimensions_are_named_extents(generated):
    model = layers()
    conversion = ptxgen.onnx.convert(model, extents={"batch size": {"max": 8}})
    assert not conversion.skipped and list(conversion.nodes) == ["first", "second", "pooled", "y"]
    assert [step.inputs for step in conversion.nodes["y"]] == [("pooled", "w"), ("bias", "y/step0")]
    first = conversion.spec["kernels"][0]
    assert first["shapes"] == [["batch_size", "x_1", 4], [4, 4]] and first["extents"] == {"batch_size": {"max": 8}}
    bundle = ptxgen.compile(conversion.spec)
    for output, steps in conversion.nodes.items():
        assert [kernel.name for kernel in bundle.find_tensor(output)] == [step.kernel for step in steps]

    for shape in [(2, 3, 4), (1, 7, 4)]:
        check(model, {"x": normal(*shape)})
    assert len(generated) == 2
    with pytest.raises(ValueError, match="no node has the dimension 'seq'"):
        ptxgen.onnx.convert(model, extents={"seq": {"max": 8}})


def test_what_is_left_out_is_named():
    nodes = [
        helper.make_node("Relu", ["x"], ["positive"]),
        helper.make_node("Cast", ["x"], ["axes"], to=onnx.TensorProto.INT64),
        helper.make_node("ReduceSum", ["positive", "axes"], ["sum"]),
        helper.make_node("Transpose", ["unshaped"], ["y"]),
    ]
    model = model_of(nodes, {"x": [1], "unshaped": None})
    assert ptxgen.onnx.convert(model).skipped == {
        "sum": "its axes, 'axes', are known only at run time",
        "y": "the rank of 'unshaped' is unknown",
    }
    with pytest.raises(ValueError, match="the Relu node that gives 'positive' cannot run"):
        ptxgen.onnx.run(model, [normal(1), normal(1)])


def test_the_command(tmp_path, monkeypatch, capsys):
    model, spec = tmp_path / "model.onnx", tmp_path / "model.json"
    onnx.save(layers(), model)
    monkeypatch.setattr(sys, "argv", ["", str(model), "-o", str(spec), "--max", "batch size=8"])
    assert main() == 0
    assert json.loads(spec.read_text()) == ptxgen.onnx.convert(model, extents={"batch size": {"max": 8}}).spec
    assert main() == 2 and "--force" in capsys.readouterr().err
    model.write_text("version 1\n")
    assert main() == 2 and "no ONNX model" in capsys.readouterr().err
