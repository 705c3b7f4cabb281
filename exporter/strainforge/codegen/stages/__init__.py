"""One stage an operation: it works out the tables, and its template is the C."""

from strainforge.codegen.stages import fuzzy, kernel, network, structure, trees
from strainforge.codegen.stages.chain import emit_chain

__all__ = ["emit_chain", "fuzzy", "kernel", "network", "structure", "trees"]
