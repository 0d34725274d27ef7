"""Large clusters of many shapes, and a benchmark that holds the binary to its targets on each."""
