"""Bytes to text, for every file that people save."""


def decode_text(raw: bytes) -> str:
    """By the byte-order mark, or else in the first of these encodings that fits."""
    from bs4 import UnicodeDammit  # slow to import

    return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
