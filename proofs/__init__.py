"""The mathematics of exactann, machine-checked on the code that ships."""
