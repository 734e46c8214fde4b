"""The latency benchmark: our engines, the usual ways to run such a policy, and peers."""
