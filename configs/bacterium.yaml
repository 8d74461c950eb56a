# A bacterium with circular chromosomes.
resolution: 10kb
circular: all
nuclear_radius: 500  # nm: a sphere with the volume of the nucleoid
