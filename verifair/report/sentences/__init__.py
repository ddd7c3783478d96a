"""States what an audit found, with a module for each topic. `finding` gathers them all."""
