"""The parts that steps are made of."""
