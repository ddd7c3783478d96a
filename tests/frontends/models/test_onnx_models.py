"""ONNX graphs and files, held to onnxruntime."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn import neighbors, tree

import verifair
from agreement import assert_verdicts_are_true, lowered
from onnx_graphs import MODELS, converted
from support import refusal, slow_except
from trained import people
from verifair_models.libraries.onnx.shares import cuts_shares_at_half, with_cut_at_half


def named_rows():
    """Return the options that give a graph its data, and the names of its one matrix."""
    rows = people("coded")[0]
    return {"data": rows, "model_columns": list(rows)}


@pytest.mark.parametrize("name", slow_except(MODELS, "forest"))
def test_verdicts_are_true(name):
    (graph, outputs), (_, kind, task, _) = converted(*MODELS[name]), MODELS[name]
    kind = "coded" if kind == "matrix" else kind
    options = {"kind": kind, "data": people(kind)[0]}
    if task == "amount":
        assert_verdicts_are_true(
            graph, lambda rows: outputs(rows)[0] > 1.25, outcome="result > 1.25", **options
        )
        return
    if name == "tree" and not cuts_shares_at_half():  # its verdicts then differ from release to release
        with pytest.raises(verifair.VerifairError, match="runs as in onnxruntime"):
            assert_verdicts_are_true(graph, lambda rows: outputs(rows)[0], **options)
        return
    assert_verdicts_are_true(graph, lambda rows: outputs(rows)[0], **options)
    if name in ("boosting", "mlp"):
        assert_verdicts_are_true(
            graph,
            lambda rows: [row[1] > 0.375 for row in outputs(rows)[1]],
            outcome="result.probability > 0.375",
            **options,
        )


def test_a_result_says_so_where_onnxruntime_does_not_cut_a_share_at_a_half():
    estimator, rows = MODELS["tree"][0], people("coded")[0]
    graph, outputs = converted(*MODELS["tree"])
    differs = (outputs(rows)[0] != estimator.predict(rows.to_numpy())).any()
    notes = verifair.check(graph, secret="sex", data=rows).assumptions
    assert any(note.code == "library-version" for note in notes) == differs
    session = onnxruntime.InferenceSession(with_cut_at_half(graph).SerializeToString())
    labels, _ = session.run(None, {"X": rows.to_numpy(np.float32)})
    assert list(labels) == list(estimator.predict(rows.to_numpy()))


def test_a_pass_does_not_rest_on_where_onnxruntime_cuts_a_share():
    rows = people("coded")[0]
    matrix, chance = rows.to_numpy(np.float32), np.random.default_rng(0)
    for column in ("sex", "debt"):  # no leaf is pure, so a cut at 0 gives everybody the second class
        hired = chance.random(len(rows)) < np.where(rows[column] > rows[column].mean(), 0.8, 0.2)
        graph = to_onnx(tree.DecisionTreeClassifier(max_depth=1).fit(matrix, hired * 1), matrix[:1])
        try:
            ending = verifair.check(graph, secret="sex", **named_rows(), outcome="result").verdict
        except verifair.VerifairError as error:
            ending = error.code
        assert ending in (("violated", "ambiguous-input") if column == "sex" else ("proved",))


def graph_of(nodes, constants, shape=(None, 4), width=1, domains=()):
    inputs = [helper.make_tensor_value_info("X", TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info("Y", TensorProto.FLOAT, [shape[0], width])]
    tensors = [
        numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()
    ]
    versions = [helper.make_opsetid(*each) for each in (("", 17), ("ai.onnx.ml", 3), *domains)]
    return helper.make_model(
        helper.make_graph(nodes, "g", inputs, outputs, tensors), opset_imports=versions, ir_version=8
    )


def dense(shape=(None, 4), activation="LeakyRelu"):
    """Return a graph such as PyTorch exports."""
    draw = np.random.default_rng(0).normal
    nodes = [
        helper.make_node("Gemm", ["X", "w", "b"], ["h"], transB=1, alpha=0.5),
        helper.make_node("BatchNormalization", ["h", "scale", "b", "mean", "variance"], ["n"]),
        helper.make_node(activation, ["n"], ["r"]),
        helper.make_node("MatMul", ["r", "v"], ["s"]),
        helper.make_node("Sigmoid", ["s"], ["Y"]),
    ]
    sizes = {"w": (3, 4), "b": 3, "scale": 3, "mean": 3, "v": (3, 1)}
    return graph_of(
        nodes, {name: draw(size=size) for name, size in sizes.items()} | {"variance": [1, 2, 3]}, shape
    )


def stump(mode, goes_true=0, **changes):
    fields = {
        "nodes_treeids": [0] * 3,
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [1, 0, 0],
        "nodes_modes": [mode, "LEAF", "LEAF"],
        "nodes_values": [0.1, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "n_targets": 1,
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
        "nodes_missing_value_tracks_true": [goes_true, 0, 0],
    }
    scaler = helper.make_node("Scaler", ["X"], ["Z"], domain="ai.onnx.ml", offset=[0.3], scale=[1.7])
    node = helper.make_node("TreeEnsembleRegressor", ["Z"], ["Y"], domain="ai.onnx.ml", **fields | changes)
    return graph_of([scaler, node], {})


@pytest.mark.parametrize("goes_true", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT"])
def test_a_split_behind_a_scaler_changes_at_the_very_double(mode, goes_true):
    model = lowered(graph := stump(f"BRANCH_{mode}", goes_true))
    (test,) = model.lowered.scorer.tests
    values = np.array([test.threshold, np.nextafter(test.threshold, 1), np.nan])
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    (real,) = session.run(None, {"X": np.tile(values[:, None], 4).astype(np.float32)})
    assert real[0] != real[1] and model.lowered.scorer.scores([values]).tolist() == real.tolist()


@pytest.mark.parametrize("rows", [None, 1])
def test_a_dense_network_is_read(rows):
    assert len(lowered(dense((rows, 4))).lowered.scorer.layers) == 2


def test_what_is_not_read_is_still_run():
    data = people("coded")[0]
    result = verifair.check(dense(activation="Tanh"), secret="sex", data=data, outcome="result > 2")
    assert result.verdict == "unknown" and "activation" in result.reason
    assert verifair.check(dense(activation="Tanh"), secret="sex", data=data).verdict == "violated"


@pytest.mark.slow
def test_a_classifier_that_is_not_read_keeps_its_labels():
    graph, outputs = converted(neighbors.KNeighborsClassifier(), "matrix", "words", np.float32)
    rows = people("coded")[0]
    result = verifair.measure(graph, secret="sex", data=rows, outcome="result == 'hire'")
    assert (
        result.spread.value == np.mean(outputs(rows.assign(sex=0))[0] != outputs(rows.assign(sex=1))[0]) > 0
    )


def test_a_fraction_for_an_integer_input_is_not_proved():
    graph, _ = converted(*MODELS["forest-three"])
    domain = {"age": "18..18", "debt": "7.5..8.0", "sex": "{0, 1}", "job": "{0}"}
    result = verifair.check(graph, secret="sex", domain=domain, outcome="result == 5")
    assert result.verdict == "unknown" and "debt" in result.reason


def test_weights_are_read_only_from_the_files_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path, options = folder / "model.onnx", {"secret": "sex"} | named_rows()
    onnx.save(dense(), path, save_as_external_data=True, location="weights", size_threshold=0)
    assert verifair.check(path, **options).verdict == "violated"
    (folder / "weights").rename(tmp_path / "weights")
    assert "not there" in refusal(path, **options).message
    graph = onnx.load(path, load_external_data=False)
    for tensor in graph.graph.initializer:
        tensor.external_data[0].value = "../weights"
    path.write_bytes(graph.SerializeToString())
    assert "outside its folder" in refusal(path, **options).message


def test_changed_external_weights_are_read_again(tmp_path):
    path, options = tmp_path / "model.onnx", {"secret": "sex"} | named_rows()
    graph = graph_of([helper.make_node("MatMul", ["X", "w"], ["Y"])], {"w": [[1], [1], [0], [1]]})
    onnx.save(graph, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert verifair.check(path, **options).verdict == "proved"
    (tmp_path / "weights").write_bytes(np.ones(4, np.float32).tobytes())
    assert verifair.check(path, **options).verdict == "violated"
    (tmp_path / "weights").write_bytes(bytes(7))
    assert refusal(path, **options).code == "bad-model"


def two_scores(*ending):
    """Return a graph with two outputs that `sex` moves alike."""
    nodes = [helper.make_node("Gemm", ["X", "w", "b"], ["Y"], transB=1), *ending]
    constants = {"w": [[0, 0, 1, 0], [1, 0, 1, 0]], "b": [0, -28.5], "v": np.eye(4)[:2].T, "zero": 0}
    return graph_of(nodes, constants, width=2)


def test_the_highest_output_is_no_more_than_a_guess():
    graph, options = two_scores(), {"secret": "sex"} | named_rows()
    assert refusal(graph, **options).code == "ambiguous-input"
    assert verifair.check(graph, **options, outcome="result == 1").verdict == "proved"
    assert verifair.check(graph, **options, outcome="result.scores[1] > 0").verdict == "violated"
    measured = verifair.measure(graph, **options, outcome="result.scores[1] > 0")
    assert measured.spread.value == np.mean(options["data"].age == 28) > 0


def test_a_label_does_not_speak_for_a_second_decision():
    graph = two_scores(
        helper.make_node("MatMul", ["X", "v"], ["s"]), helper.make_node("ArgMax", ["s"], ["label"], axis=1)
    )
    graph.graph.output.append(helper.make_tensor_value_info("label", TensorProto.INT64, [None, 1]))
    result = verifair.check(graph, secret="sex", data=people("coded")[0], outcome="result")
    assert result.verdict == "unknown" and "different sources" in result.reason


@pytest.mark.parametrize(("width", "code"), [(2, "unsupported-model"), (None, "bad-model")])
def test_several_labels_are_refused(width, code):
    graph = two_scores(helper.make_node("Greater", ["Y", "zero"], ["labels"]))
    graph.graph.output[0].CopyFrom(helper.make_tensor_value_info("labels", TensorProto.BOOL, [None, width]))
    assert refusal(graph, secret="sex", data=people("coded")[0]).code == code


def test_a_custom_operator_is_refused():
    graph = graph_of([helper.make_node("Mine", ["X"], ["Y"], domain="mine")], {}, domains=[("mine", 1)])
    error = refusal(graph, secret="x0")
    assert error.code == "unsupported-model" and "mine.Mine" in error.message


@pytest.mark.parametrize(
    "changes",
    [
        {"nodes_truenodeids": [0, 0, 0]},
        {"nodes_falsenodeids": [7, 0, 0]},
        {"nodes_featureids": [-1, 0, 0]},
        {"nodes_featureids": [9, 0, 0]},
        {"target_ids": [0, 5]},
        {"target_nodeids": [1, 9]},
        {"nodes_values": [0.5]},
    ],
    ids=str,
)
def test_a_wrong_index_is_damage(changes, write):
    path = write(stump("BRANCH_LEQ", **changes).SerializeToString(), "model.onnx")
    assert refusal(path, secret="sex", data=people("coded")[0]).code == "bad-model"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["boosting", "logistic", "mlp"])
def test_changed_bytes_give_a_verdict_or_an_error(name, write):
    content, chance, codes = converted(*MODELS[name])[0].SerializeToString(), random.Random(name), set()
    for _ in range(60):
        place = chance.randrange(len(content))
        path = write(content[:place] + chance.randbytes(1) + content[place + 1 :], "model.onnx")
        try:
            verifair.measure(path, secret="sex", data=people("text")[0][:40], outcome="result == 1")
        except verifair.VerifairError as error:
            codes.add(error.code)
    assert "bad-model" in codes and "internal-error" not in codes
