"""Terms: expressions over the inputs, with their operators, simplification and ranges."""
