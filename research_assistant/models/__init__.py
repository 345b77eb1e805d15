"""Chat models: choosing one from the settings, and handling its server's replies and faults."""
