"""From a pipeline file to a checked plan, with a position for every problem."""
