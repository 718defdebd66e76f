"""What the benchmarks share. Everything listens on loopback, and needs Linux."""
