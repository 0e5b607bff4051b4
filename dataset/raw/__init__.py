"""Reading, cleaning and masking consultations as people have them."""
