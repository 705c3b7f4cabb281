"""strainforge's generated C beside plain C, emlearn and m2cgen. See docs/benchmarks.md."""
