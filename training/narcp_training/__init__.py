"""The offline NAR-CP trainer."""
