"""Plant, train and verify organisms."""
