"""Arguments, settings, rendering and wiring. Commands import heavy libraries only when they run."""
