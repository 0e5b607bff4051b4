"""From raw Chinese doctor-patient consultations to a labelled dataset, an extractor and draft notes."""

__version__ = "0.1.0"
