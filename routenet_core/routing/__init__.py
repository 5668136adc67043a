"""Scenario -> Forwarding: where every flow's packets go."""

from routenet_core.routing.forwarding import Forwarding, route

__all__ = ["Forwarding", "route"]
