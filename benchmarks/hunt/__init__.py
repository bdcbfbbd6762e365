"""Hunts for misreadings and false proofs: see docs/benchmarks.md."""
