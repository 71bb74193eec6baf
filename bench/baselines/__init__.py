"""The programs that mmt is timed against, each run in a process of its own."""
