"""Training a small student on what teachers say of unlabelled text."""
