"""What any part needs: errors, atomic files, settings and the console."""
