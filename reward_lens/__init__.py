"""Answer keys for reward-model interpretability."""
