"""Every stored or returned type."""
