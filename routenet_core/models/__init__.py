"""(Scenario, Forwarding) -> Prediction, by one of four models."""
