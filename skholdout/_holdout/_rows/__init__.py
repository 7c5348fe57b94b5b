"""The split of a table, and how its account knows it again."""
