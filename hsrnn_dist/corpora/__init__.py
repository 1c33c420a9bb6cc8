"""Any supported file, read into one Arrow schema; splits and folds."""
