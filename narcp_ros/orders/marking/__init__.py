"""Runs readers of format version 2: an encoder that marks what each word is for."""
