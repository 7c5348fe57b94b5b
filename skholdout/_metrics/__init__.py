"""From labels and predictions to a score, its standard error, and bounds at any level."""
