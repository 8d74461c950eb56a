"""Every feature as a command and as a call, and the inputs that they find in their folder."""

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from calls import CPU_LIMIT
from harness import DATA

SIZES = {"small": 1_000_000, "large": 100_000}  # bin widths
GENOME, SEED = "50M,40M,30M", 9041  # 120 and 1,200 bins
DRAWS = 50
QUICK = {"weight": 0.02, "tune": 10}  # spares most of the warm-up
PUBLIC = DATA / "chromosome/HIC003_chr22_hg19_100kb.cool"
REGION = "chr22:25M-40M"  # 15 and 150 bins: the papers' methods are for regions
CAPS = (
    f"Runs stop at {DRAWS} draws per chain, mixed or not, and the papers' presets at 25, on "
    f"{REGION} of a public map, with short searches. The diploid run has 25 draws and "
    f"{QUICK}. Analyses read {DRAWS} draws of 4 chains. A feature is stopped at {CPU_LIMIT} CPU s."
)


class Feature(NamedTuple):
    command: list[str] | None  # the interpreter's arguments
    call: str | None  # code, which has `gwchrom`, `analysis`, `cooler` and `read_contacts`


def _feature(words, call):
    return Feature(["-m", "gwchrom", *shlex.split(words)], call)


def _sample(uri="map.cool", draws=DRAWS, **settings):
    settings["draws"] = draws
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    return _feature(
        f"sample {shlex.quote(str(uri))} -o out.zarr {options}",
        f"gwchrom.sample({str(uri)!r}, 'out.zarr', progress=False, **{settings})",
    )


def _analysis(name, function, words="", arguments=""):
    suffix = "cool" if name == "coadd" else "tsv"
    return _feature(
        f"analyse {name} run.zarr {words} -o out.{suffix}",
        f"analysis.{function}('run.zarr', {arguments})",
    )


def features(resolution):
    pixels = "cooler.Cooler('map.cool').pixels()[:]"
    paper = {"uri": PUBLIC, "draws": 25, "resolution": resolution, "region": REGION}
    one, other = "chr1:10M-20M", "chr2:30M-40M"
    loci = f"{one} {other}", f"{one!r}, {other!r}"
    analyses = {
        "distance": ("distance", *loci),
        "distance-map": ("distance_map",),
        "coadd": ("coadded_map", "", "'out.cool'"),
        "clusters": ("cluster_structures",),
        "superpose": ("superpose",),
        "reliable": ("reliable_subset", "-k 20", "20"),
        "density": ("density_tracks",),
        "scaling": ("mean_squared_distance",),
        "curve-clusters": ("cluster_curves",),
        "regions": ("compare_regions", *loci),
        "scores": ("score_normality",),
        "radial": ("radial_position",),
        "gyration": ("radius_of_gyration",),
        "neighbours": ("chromosome_neighbours",),
    }
    table = {
        "simulate": _feature(
            f"simulate -o out.cool --chromosomes {GENOME} --resolution {resolution}",
            f"gwchrom.simulate('out.cool', chromosomes={GENOME!r}, resolution={resolution})",
        ),
        "read-by-cooler": Feature(["-c", f"import cooler; {pixels}"], pixels),
        "read": Feature(None, "read_contacts('map.cool')"),
        "inspect": _feature("inspect map.cool", "gwchrom.inspect('map.cool')"),
        "sample-default": _sample(),
        "sample-diploid": _sample(ploidy=2, draws=25, **QUICK),
        "sample-population": _sample(preset="population"),
        "sample-mcmc5c": _sample(**paper, preset="mcmc5c", hops=50, tune=20),
        "sample-mcmc5c-original": _sample(**paper, preset="mcmc5c-original", max_sweeps=1000),
        "sample-chromstruct": _sample(**paper, preset="chromstruct", chains=1),
        "resume": _feature(
            f"resume out.zarr --draws {DRAWS + 25}",
            f"gwchrom.resume('out.zarr', draws={DRAWS + 25}, progress=False)",
        ),
        "status": _feature("status run.zarr", "gwchrom.status('run.zarr')"),
        "diagnose": _feature("diagnose run.zarr", "gwchrom.diagnose('run.zarr')"),
        "domains": _feature("domains run.zarr", None),
        **{f"analyse-{name}": _analysis(name, *rest) for name, rest in analyses.items()},
        "analyse-bedpe": _analysis("distance", "distances", "--bedpe pairs.tsv", "'pairs.tsv'"),
        "analyse-homologs": _feature(
            "analyse homologs diploid.zarr -o out.tsv", "analysis.homolog_distance('diploid.zarr')"
        ),
        "compare": _feature(
            "compare run.zarr other.zarr -o out.tsv", "analysis.compare('run.zarr', 'other.zarr')"
        ),
        "validate": _feature(
            "validate run.zarr --pairs pairs.tsv --radial radial.tsv",
            "gwchrom.validate('run.zarr', pairs='pairs.tsv', radial='radial.tsv')",
        ),
        "report": _feature("report run.zarr -o out.html", "gwchrom.report('run.zarr', 'out.html')"),
    }
    for kind in ("cif", "pdb", "xyz", "3dg", "sw", "csv", "tsv", "cool"):
        table[f"export-{kind}"] = _feature(
            f"export run.zarr -o out.{kind} --assembly hg38",
            f"gwchrom.export('run.zarr', 'out.{kind}', assembly='hg38')",
        )
    return table


def prepare(resolution, code):
    """Make, in the working folder, whichever inputs this code names and an earlier run has not."""
    import gwchrom

    genome = {"chromosomes": GENOME, "resolution": resolution, "seed": SEED}
    runs = {"run": ({}, {}), "other": ({"noise_seed": 1}, {}), "diploid": ({}, {"ploidy": 2})}
    if not Path("map.cool").exists():
        gwchrom.simulate("map.cool", **genome)
        _write_measurements()
    for name, (noise, settings) in runs.items():
        wanted = f"{name}.zarr" in code or (name == "run" and "resume" in code)
        if wanted and not Path(f"{name}.zarr").exists():
            uri = f"{name}.cool" if noise else "map.cool"
            if noise:
                gwchrom.simulate(uri, force=True, **genome, **noise)
            gwchrom.sample(uri, f"{name}.zarr", draws=DRAWS, progress=False, **QUICK, **settings)


def _write_measurements():
    """Noise, which costs as much to compare with as data: five pairs and one window per bin."""
    import cooler
    import numpy as np

    rng, bins = np.random.default_rng(SEED), cooler.Cooler("map.cool").bins()[:].iloc[:, :3]
    ends = [bins.sample(5 * len(bins), replace=True, random_state=rng) for _ in range(2)]
    pairs = ends[0].reset_index(drop=True).join(ends[1].reset_index(drop=True), rsuffix="2")
    for name, table in {"pairs.tsv": pairs, "radial.tsv": bins}.items():
        values = rng.lognormal(7, 0.3, len(table))
        table.assign(value=values).to_csv(name, sep="\t", header=False, index=False)


def reset(folder, name):
    """Remove the last feature's output, and give `resume` a run of its own."""
    for path in folder.glob("out.*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if name == "resume":
        shutil.copytree(folder / "run.zarr", folder / "out.zarr")
