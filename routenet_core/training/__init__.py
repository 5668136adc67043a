"""Making labelled networks with the simulator, training on them, and scoring the result."""
