"""Reading consultations in the layouts in which people have them."""
