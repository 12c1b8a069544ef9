"""Reading files and data frames into one table, and writing tables to files."""
