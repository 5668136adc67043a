"""The network, its traffic, and the edits that a planner makes to them."""

from routenet_core.scenario.scenario import Burstiness, Edit, Scenario

__all__ = ["Burstiness", "Edit", "Scenario"]
