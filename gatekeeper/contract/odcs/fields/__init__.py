"""An object's `properties`, read into fields and their types."""
