"""The models by name, apart from the libraries that run them."""

from enum import StrEnum


class Model(StrEnum):
    queuenet = "queuenet"
    paper = "paper"
    formula = "formula"
    simulator = "simulator"
