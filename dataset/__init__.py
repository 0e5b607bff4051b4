"""From raw consultations to windows, and from labelled windows to splits."""
