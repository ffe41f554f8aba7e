"""A contract to findings and coverage; two contracts to changes and a bump."""
