"""The second grader."""
