"""Answers that take many predictions: comparisons, worst failures, growth, upgrades and better routing."""
