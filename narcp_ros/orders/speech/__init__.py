"""Spoken orders: sound in, words out, on a small Whisper. Nothing here needs torch."""
