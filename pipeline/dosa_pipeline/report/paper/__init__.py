"""All that knows the paper and this project: their claims, tables, studies and methods."""
