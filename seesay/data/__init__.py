"""Reading photos, sentences and data sets."""
