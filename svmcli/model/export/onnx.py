"""A model as an ONNX graph: the encoder, the decision function and the calibration, in doubles."""

from __future__ import annotations

import json

import numpy as np

from svmcli.core.listener import Listener
from svmcli.core.wording import listed
from svmcli.io.files import PathLike, atomic_output
from svmcli.io.onnx import DOUBLE, STRING, Graph
from svmcli.model.calibration import LEAD, Calibration
from svmcli.model.decision import DecisionFunction
from svmcli.model.export.onnx_features import encoded
from svmcli.model.model import Model


def export_onnx(model: Model, path: PathLike, listener: Listener) -> None:
    graph = Graph()
    scores = _scores(graph, model.scaler.onnx(graph, encoded(graph, model.encoder)), model.function)
    if model.summary.classes is None:
        graph.output("prediction", graph("Squeeze", scores, [1]), DOUBLE)
    else:
        _classify(graph, scores, model, model.summary.classes)
    metadata = {"task": model.summary.task, "classes": json.dumps(model.summary.classes)}
    with atomic_output(path) as stream:
        stream.write(graph.to_bytes(metadata))
    inputs, outputs = ([value.name for value in side] for side in (graph.proto.input, graph.proto.output))
    listener.note(f"The graph takes {listed(inputs)}, and gives {listed(outputs)}.")


def _scores(graph: Graph, X: str, function: DecisionFunction) -> str:
    scores, link = graph.constant(function.bias), function.link
    for term in function.terms:
        scores = graph("Add", term.onnx(graph, X), scores)
    scores = graph("Exp", scores) if link.logarithmic else scores
    scores = scores if link.least is None else graph("Max", scores, link.least)
    return scores if link.most is None else graph("Min", scores, link.most)


def _classify(graph: Graph, scores: str, model: Model, classes: list[str]) -> None:
    function, count = model.function, len(classes)
    class_scores = standing = scores
    if function.decision == "sign":
        class_scores = standing = graph("Concat", graph("Neg", scores), scores, axis=1)
    elif function.decision == "one-vs-one":
        later_wins = graph.number(graph("Greater", scores, 0.0))
        wins = _by_class(graph, graph("Sub", 1.0, later_wins), later_wins, count)
        standing = graph("ReduceSum", wins, [2], keepdims=0)
        class_scores = graph("ReduceMin", _by_class(graph, graph("Neg", scores), scores, count), axes=[2], keepdims=0)
    # ArgMax takes the first of equals.
    place = graph("ArgMax", graph("Gather", standing, function.tie_order, axis=1), axis=1, keepdims=0)
    winner = graph("Gather", function.tie_order, place)
    chances = model.calibration and _probabilities(graph, class_scores, winner, model.calibration)
    if chances and model.deciding_costs:
        winner = graph("ArgMax", graph("Mul", chances, np.array(model.deciding_costs)), axis=1, keepdims=0)
    graph.output("prediction", graph("Gather", np.array(classes, object), winner), STRING)
    shown = [classes.index(model.summary.positive or "")] if count == 2 else list(range(count))
    graph.output("scores", graph("Gather", class_scores, shown, axis=1), DOUBLE, len(shown))
    if chances:
        graph.output("probabilities", chances, DOUBLE, count)


def _by_class(graph: Graph, for_earlier: str, for_later: str, count: int) -> str:
    """From each duel's two sides to each class's side of its duels, shaped (rows, classes, classes - 1)."""
    earlier, later = np.triu_indices(count, 1)
    sides = np.argsort(np.concatenate([earlier, later]), kind="stable").reshape(count, count - 1)
    return graph("Gather", graph("Concat", for_earlier, for_later, axis=1), sides, axis=1)


def _probabilities(graph: Graph, class_scores: str, winner: str, calibration: Calibration) -> str:
    count = len(calibration.offsets)
    exponents = graph("Add", graph("Mul", class_scores, np.full(count, calibration.slope)), calibration.offsets)
    chances = graph("Softmax", exponents, axis=1)
    if not calibration.follows_label:
        return chances
    is_own = graph.number(graph("Equal", graph.column(winner), np.arange(count)))
    own, rivals = graph.row_sums(graph("Mul", chances, is_own)), graph("Mul", chances, graph("Sub", 1.0, is_own))
    ranked = graph("TopK", rivals, [count], axis=1)
    graph.proto.node[-1].output.append(f"{ranked}/places")  # TopK must name its second output
    pooled = graph("Div", graph("Add", own, graph("CumSum", ranked, np.array(1))), np.arange(2.0, count + 2))
    level = graph("Max", own, graph("ReduceMax", pooled, axes=[1]))
    rivals = graph("Mul", graph("Min", rivals, level), graph("Sub", 1 - LEAD, graph("Mul", own, LEAD)))
    return graph("Add", rivals, graph("Mul", is_own, graph("Sub", 1.0, graph.row_sums(rivals))))
