"""What the command-line tests share: a harness, a perf.data writer and traced programs."""
