"""Self-contained pages that show what a model saw and what a job did."""
