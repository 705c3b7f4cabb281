"""Getting an image onto a board with existing tools."""
