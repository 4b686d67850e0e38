"""The back end in which the loop and the generated code run as machine code."""
