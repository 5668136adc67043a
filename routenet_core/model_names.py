"""The models by name, apart from the libraries that run them."""

from enum import StrEnum


class Model(StrEnum):
    queuenet = "queuenet"
    paper = "paper"
    formula = "formula"
    simulator = "simulator"


LABELS = {
    Model.queuenet: "QueueNet ensemble",
    Model.paper: "The paper's ensemble",
    Model.formula: "Queueing formula",
    Model.simulator: "Packet simulator",
}
MAX_TRAINING_NODES = 50
