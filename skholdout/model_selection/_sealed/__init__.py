"""A sealed table as scikit-learn meets it: folds, recognising them, and worker processes."""
