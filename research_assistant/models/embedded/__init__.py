"""The embedded model, which runs on this machine through llama.cpp and needs no key."""
