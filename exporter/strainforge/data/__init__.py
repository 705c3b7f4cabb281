"""Tables, acquisition formats, finite-element results and failure criteria."""
