"""What any part needs: errors, atomic files, settings and the console."""

VERSION = "0.1.0"
