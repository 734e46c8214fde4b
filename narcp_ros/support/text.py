"""Bytes to text, for every file that people save."""


def decode_text(raw: bytes) -> str:
    """By the byte-order mark, or else in the first of these encodings that fits."""
    from bs4 import UnicodeDammit  # slow to import

    encodings = ["utf-8", "cp1252", "latin-1"]
    return str(UnicodeDammit(raw, user_encodings=encodings).unicode_markup) if raw else ""
