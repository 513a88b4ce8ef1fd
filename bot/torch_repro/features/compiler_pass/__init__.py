"""Names the pass or the lowering of the compiler that is at fault."""
