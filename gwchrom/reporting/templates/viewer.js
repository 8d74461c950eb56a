// The 3D view's state and controls. scene.py writes the data. Lengths are in units of scene.unit.
const $ = (id) => document.getElementById(id);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const number = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
const css = (rgb) => `rgb(${rgb.map((value) => 255 * value)})`;

const scene = JSON.parse($("scene").textContent);
const [together, alone] = [scene.together, scene.alone].map((text) => unpack(text, Int16Array));
const [start, end] = [scene.start, scene.end].map((text) => unpack(text, Float64Array));
const tracks = scene.tracks.map((t) => ({ name: t.name, values: unpack(t.values, Float32Array) }));
const owner = new Uint32Array(start.length);
scene.polymers.forEach((polymer, index) => owner.fill(index, polymer.first, polymer.stop));

const canvas = $("canvas"), paint = tubePainter(canvas);
const turned = new Float32Array(3 * start.length);
const MISSING = [0.8, 0.8, 0.8], FOUND = [0.1, 0.1, 0.1];
let turn, zoom, found, note; // the user's choices that no control holds
let shown, reach, radius, colours, track; // what follows from the controls
let timer = null, pending = false;

const perPixel = () => (2.1 * reach) / zoom / Math.min(canvas.clientWidth, canvas.clientHeight);
const locusOf = (first, last) => {
  const { name, chrom } = scene.polymers[owner[first]];
  return `${owner[first] === owner[last] ? name : chrom}:${number(start[first], 15)}-${number(end[last], 15)}`;
};

function choosePoints() {
  const polymer = scene.polymers[$("show").selectedIndex - 1];
  shown = { first: 0, stop: start.length, ...polymer, xyz: polymer ? alone : together };
  const { first, stop, xyz } = shown, lengths = [];
  reach = 1;
  for (let draw = 0; draw < scene.draws.length; draw++) {
    for (let i = 3 * (draw * start.length + first), n = first; n < stop; n++, i += 3) {
      reach = Math.max(reach, Math.sqrt(xyz[i] ** 2 + xyz[i + 1] ** 2 + xyz[i + 2] ** 2));
    }
  }
  for (let i = 3 * first; i < 3 * stop - 3; i += 3) {
    lengths.push(Math.hypot(xyz[i] - xyz[i + 3], xyz[i + 1] - xyz[i + 4], xyz[i + 2] - xyz[i + 5]));
  }
  radius = Math.min(0.17 * (Float32Array.from(lengths).sort()[lengths.length >> 1] || reach), reach / 45);
  chooseColours();
}

function key(text, background, after = null) {
  const item = document.createElement("span"), swatch = document.createElement("i");
  swatch.style.background = background;
  if (after !== null) swatch.className = "ramp";
  item.append(...(after === null ? [swatch, text] : [text, swatch, after]));
  return item;
}

function chooseColours() {
  const choice = $("colour").selectedIndex, top = scene.ramp.length - 1;
  const ramp = (share) => scene.ramp[Math.round(top * Math.min(Math.max(share, 0), 1))] ?? MISSING;
  const gradient = `linear-gradient(to right, ${scene.ramp.map(css)})`;
  let keys;
  track = tracks[choice - 2];
  if (track) {
    const known = track.values.slice(shown.first, shown.stop).filter(Number.isFinite).sort();
    const [low, high] = [0.02, 0.98].map((share) => known[Math.floor(share * known.length)]);
    colours = Array.from(track.values, (value) => ramp((value - low) / (high - low || 1)));
    keys = known.length ? [key(`${track.name}: ${number(low)}`, gradient, number(high))] : [];
    if (known.length < shown.stop - shown.first) keys.push(key("no value", css(MISSING)));
  } else if (choice === 1) {
    colours = Array.from(owner, (index, i) => {
      const { first, stop } = scene.polymers[index];
      return ramp((start[i] - start[first]) / (end[stop - 1] - start[first]));
    });
    keys = [key("Start of the chromosome", gradient, "end")];
  } else {
    colours = Array.from(owner, (index) => scene.palette[index]);
    keys = scene.polymers.map((polymer, index) => key(polymer.name, css(scene.palette[index])));
    keys = keys.slice(owner[shown.first], owner[shown.stop - 1] + 1);
  }
  $("legend").replaceChildren(...keys);
  redraw();
}

function redraw() {
  const index = $("draw").valueAsNumber, [chain, draw] = scene.draws[index];
  $("which").value = `chain ${chain}, draw ${draw} (${index + 1} of ${scene.draws.length} shown)`;
  $("message").value = paint ? note : "The 3D view needs WebGL 2, which this browser lacks or blocks.";
  if (paint && !pending) requestAnimationFrame(drawNow);
  pending = true;
}

function drawNow() {
  pending = false;
  const { first, stop, xyz } = shown, base = 3 * start.length * $("draw").valueAsNumber;
  for (let i = 3 * first; i < 3 * stop; i += 3) {
    const x = xyz[base + i], y = xyz[base + i + 1], z = xyz[base + i + 2];
    for (let a = 0; a < 3; a++) turned[i + a] = turn[a][0] * x + turn[a][1] * y + turn[a][2] * z;
  }
  const tubes = new Float32Array(TUBE * (stop - first + found.size));
  let at = 0;
  const add = (i, j, colour, width, lift = 0) => {
    for (let a = 0; a < 3; a++) {
      tubes[at + a] = turned[3 * i + a];
      tubes[at + 3 + a] = turned[3 * j + a];
      tubes[at + 6 + a] = colour[a];
    }
    tubes[at + 2] += lift;
    tubes[at + 5] += lift;
    tubes[at + 9] = width;
    at += TUBE;
  };
  // With a locus marked, it is lifted in front of the rest, which is drawn thin.
  const thick = Math.max(1.3 * radius, reach / 22 / Math.cbrt(found.size));
  for (let i = first; i < stop; i++) {
    const polymer = scene.polymers[owner[i]];
    const next = i + 1 < polymer.stop ? i + 1 : polymer.ring ? polymer.first : i;
    add(i, next, colours[i], found.size ? radius / 4 : radius);
    if (found.has(i)) add(i, found.has(next) ? next : i, FOUND, thick, 2 * reach);
  }
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => (side * perPixel()) / 2);
  paint(tubes.subarray(0, at), [width, height, reach]);
  const nm = Number((120 * perPixel() * scene.unit).toPrecision(1));
  $("scale").value = `${number(nm)} nm`;
  $("scale").style.width = `${nm / scene.unit / perPixel()}px`;
}

// Turns the view about its vertical and horizontal axes, by angles in radians.
function rotate(right, down) {
  for (const [row, angle] of [[0, right], [1, -down]]) {
    const [u, w, c, s] = [turn[row], turn[2], Math.cos(angle), Math.sin(angle)];
    turn[row] = u.map((value, a) => c * value + s * w[a]);
    turn[2] = w.map((value, a) => c * value - s * u[a]);
  }
  redraw();
}

function pointAt(event) {
  const size = perPixel(), within = Math.max(radius, 6 * size);
  const x = (event.offsetX - canvas.clientWidth / 2) * size, y = (canvas.clientHeight / 2 - event.offsetY) * size;
  let best = -1;
  for (let i = shown.first; i < shown.stop; i++) {
    const hit = (turned[3 * i] - x) ** 2 + (turned[3 * i + 1] - y) ** 2 < within ** 2;
    if (hit && (best < 0 || turned[3 * i + 2] > turned[3 * best + 2])) best = i;
  }
  const value = track && Number.isFinite(track.values[best]) ? `\n${track.name}: ${number(track.values[best])}` : "";
  $("message").value = best < 0 ? note : locusOf(best, best) + value;
}

function find(text) {
  const bare = (name) => name.toLowerCase().replace(/^chr/, "");
  const named = (name) => scene.polymers.filter((p) => [p.name, p.chrom].some((n) => bare(n) === bare(name)));
  const place = String.raw`(\d[\d,]*\.?\d*)\s*([kmg]?)b?p?`;
  const range = named(text).length ? null : text.match(new RegExp(`^(.+):\\s*${place}(?:\\s*[-\u2013]\\s*${place})?$`, "i"));
  const bases = (digits, unit) => Math.round(digits.replaceAll(",", "") * 1000 ** ["", "k", "m", "g"].indexOf(unit.toLowerCase()));
  const low = range ? bases(range[2], range[3]) : 0;
  const high = range ? (range[4] ? bases(range[4], range[5]) : low + 1) : Infinity;
  const polymers = named(range ? range[1] : text), points = [];
  for (const { first, stop } of polymers) {
    for (let i = first; i < stop; i++) if (end[i] > low && start[i] < high) points.push(i);
  }
  found = new Set(points);
  if (points.length) note = `Marked: ${locusOf(points[0], points.at(-1))}`;
  else if (polymers.length) note = `${text} has no modelled bin.`;
  else note = text && `${text} is not a locus of this run. Write one as ${$("locus").placeholder}.`;
  if (points.length && !points.some((i) => i >= shown.first && i < shown.stop)) $("show").selectedIndex = 0;
  choosePoints();
}

function step(by) {
  $("draw").value = ($("draw").valueAsNumber + by + scene.draws.length) % scene.draws.length;
  redraw();
}

function reset() {
  [turn, zoom, found, note] = [[[1, 0, 0], [0, 1, 0], [0, 0, 1]], 1, new Set(), ""];
  $("colour").selectedIndex = scene.polymers.length > 1 ? 0 : 1;
  $("show").selectedIndex = $("draw").value = 0;
  $("locus").value = "";
  choosePoints();
}

for (const name of ["Chromosome", "Position", ...tracks.map((t) => t.name)]) $("colour").add(new Option(name));
for (const name of ["All", ...scene.polymers.map((p) => p.name)]) $("show").add(new Option(name));
const example = scene.polymers[0].stop >> 1;
$("locus").placeholder = `${scene.polymers[0].chrom}:${number(start[example], 15)}`;
$("draw").max = scene.draws.length - 1;
$("draw").oninput = window.onresize = redraw;
$("colour").onchange = chooseColours;
$("show").onchange = choosePoints;
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("reset").onclick = reset;
$("play").onclick = () => {
  timer = timer ? clearInterval(timer) : setInterval(step, 400, 1);
  $("play").textContent = timer ? "Pause" : "Play";
};
$("save").onclick = () =>
  Object.assign(document.createElement("a"), { href: canvas.toDataURL(), download: "structure.png" }).click();
$("find").onsubmit = (event) => {
  event.preventDefault();
  find($("locus").value.trim());
};
if (paint) {
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) =>
    event.buttons ? rotate(event.movementX / 150, event.movementY / 150) : pointAt(event);
  canvas.onwheel = (event) => {
    // Until the view has been clicked, the wheel scrolls the page past it.
    if (document.activeElement !== canvas) return;
    event.preventDefault();
    zoom = Math.min(Math.max(zoom * (event.deltaY < 0 ? 1.15 : 1 / 1.15), 0.5), 50);
    redraw();
  };
  canvas.onkeydown = (event) => {
    const way = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (!way) return;
    event.preventDefault();
    rotate(...way);
  };
}
reset();
