"""Running a node: the supervisor, and the processes that it starts."""
