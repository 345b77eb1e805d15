"""What is kept between runs, in one versioned SQLite file under `home`."""
