"""What every part needs of the open file: loading, saving, names, animation and passing changes."""
