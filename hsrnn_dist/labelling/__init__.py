"""The labelling job: what is left to do, the Ray Data pipeline, and the Parquet output."""
