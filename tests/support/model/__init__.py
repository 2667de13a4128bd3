"""A table as plain maps, and seeded runs that compare the program with it."""
