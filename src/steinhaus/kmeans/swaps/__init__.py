"""The local search by swaps, which both seeding and the longer searches use."""
