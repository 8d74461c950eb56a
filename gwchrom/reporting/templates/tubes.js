// Draws bonds as shaded tubes. Each is one quad, on which the fragment shader finds a capsule.
// The projection is orthographic, so that one scale bar holds at every depth.
const VERTEX = `#version 300 es
in vec3 one, other;
in vec4 style;  // colour, and radius
uniform vec3 box;  // half the view's width, height and depth
out vec2 at;
flat out vec3 a, b;
flat out vec4 look;
void main() {
  vec2 step = other.xy - one.xy;
  vec2 along = length(step) > 1e-6 ? normalize(step) : vec2(1, 0);
  vec2 corner = vec2(gl_VertexID / 2, gl_VertexID % 2) * 2. - 1.;
  vec2 outward = along * corner.x + vec2(-along.y, along.x) * corner.y;
  at = (corner.x < 0. ? one : other).xy + outward * style.w;
  a = one; b = other; look = style;
  gl_Position = vec4(at / box.xy, 0, 1);
}`;
const FRAGMENT = `#version 300 es
precision highp float;
in vec2 at;
flat in vec3 a, b;
flat in vec4 look;
uniform vec3 box;
out vec4 colour;
void main() {
  vec2 step = b.xy - a.xy;
  vec3 axis = mix(a, b, clamp(dot(at - a.xy, step) / max(dot(step, step), 1e-12), 0., 1.));
  vec2 off = (at - axis.xy) / look.w;
  if (dot(off, off) > 1.) discard;
  vec3 normal = vec3(off, sqrt(1. - dot(off, off)));
  float nearness = (axis.z + normal.z * look.w) / box.z;
  float light = max(dot(normal, vec3(-.3, .4, .866)), 0.);
  vec3 lit = look.rgb * (.45 + .6 * light) + .2 * pow(light, 24.);
  colour = vec4(mix(lit, vec3(1), clamp(.15 - .5 * nearness, 0., .6)), 1);
  gl_FragDepth = .5 - .1 * nearness;
}`;
const TUBE = 10; // numbers per tube: two ends, a colour and a radius

// Returns a function that draws tubes, or null if the browser has no WebGL 2.
function tubePainter(canvas) {
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true, antialias: false });
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
  for (const [name, size, offset] of [["one", 3, 0], ["other", 3, 3], ["style", 4, 6]]) {
    const place = gl.getAttribLocation(program, name);
    gl.enableVertexAttribArray(place);
    gl.vertexAttribPointer(place, size, gl.FLOAT, false, 4 * TUBE, 4 * offset);
    gl.vertexAttribDivisor(place, 1);
  }
  gl.enable(gl.DEPTH_TEST);
  gl.clearColor(1, 1, 1, 1);
  return (tubes, box) => {
    // Twice the pixels smooths the edges, which multisampling cannot do for discarded fragments.
    const [width, height] = [2 * canvas.clientWidth, 2 * canvas.clientHeight];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.uniform3fv(gl.getUniformLocation(program, "box"), box);
    gl.bufferData(gl.ARRAY_BUFFER, tubes, gl.DYNAMIC_DRAW);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.drawArraysInstanced(gl.TRIANGLE_STRIP, 0, 4, tubes.length / TUBE);
  };
}
