"""The pointer-generator of Nakano, "Generating Clinical Text from Dialogue", adapted and as published."""
