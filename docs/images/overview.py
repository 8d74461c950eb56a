"""The README's picture: python docs/images/overview.py RUN.zarr overview.png"""

import sys

from matplotlib.figure import Figure
from PIL import Image

from gwchrom import reporting
from gwchrom.analysis.prediction import predicted_map, run_input

run, output = sys.argv[1:]
figure = Figure((12, 4), layout="constrained")
genome, chromosome, contacts = figure.subplots(1, 3)
reporting.plot_structure(run, ax=genome).set_title("One draw of the genome")
reporting.plot_structure(run, "chr2", ax=chromosome).set_title("Its chr2, from end to end")
maps = predicted_map(run, "chr2", contacts=run_input(run))
reporting.plot_contacts(maps, ax=contacts).set_title("Contacts of the ensemble")
figure.savefig(output, dpi=110, bbox_inches="tight")
Image.open(output).quantize().save(output, optimize=True)
