"""`bench init`, and the marker files that order the stages of its DVC pipeline."""
