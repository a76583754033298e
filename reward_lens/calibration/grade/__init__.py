"""From raw answers to scorecards, and the run's folder."""
