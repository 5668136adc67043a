"""The default ensemble: graph neural networks that correct the formula, queue by queue."""
