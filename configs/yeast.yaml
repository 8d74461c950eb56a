# Budding yeast, whose DNA is far less densely packed than a mammal's.
resolution: 10kb
nuclear_radius: 1000  # nm
