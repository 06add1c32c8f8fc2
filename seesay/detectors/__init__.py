"""From a photo to its top 19 boxes and 20 region vectors."""
