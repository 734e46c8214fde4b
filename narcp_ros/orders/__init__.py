"""The typed order, its meaning and its read-back; and the reader, which makes one from words."""
