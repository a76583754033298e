"""Which detectors a run has, and what a scorecard is bound to."""
