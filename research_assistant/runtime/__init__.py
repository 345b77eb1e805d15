"""The wiring: from settings to shared resources, arms, sessions and a study's workers."""
