"""A research assistant on classic LangChain that works with no key and shows its evidence."""
