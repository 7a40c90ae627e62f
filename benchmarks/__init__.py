"""Quality, speed and scale, beside a baseline and a peer. `docs/benchmarks.md` has the method."""
