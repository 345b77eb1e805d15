"""The store: conversations and studies, kept between runs in one SQLite file under `home`."""
