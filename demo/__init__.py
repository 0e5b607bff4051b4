"""The whole chain on a bundled sample of fictional consultations."""
