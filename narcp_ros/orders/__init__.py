"""The reader: a language model that turns words into a typed Order."""
