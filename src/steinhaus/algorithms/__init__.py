"""The loop, seeding, the search, and the methods with drivers of their own."""
