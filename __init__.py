"""From raw Chinese doctor-patient consultations to a labelled dataset, an extractor and draft notes."""

from mieds.core.errors import MiedsError as MiedsError

__version__ = "0.2.0"
