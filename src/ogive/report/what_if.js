"use strict";
// Scores one row as ogive.model.prediction.scoring does. Text from the data only ever goes into textContent.
const model = JSON.parse(document.getElementById("model").textContent);
const form = document.getElementById("inputs");
const SHOWN_INPUTS = 8;
const DAY = 86400000;

// A test of an undefined value is itself undefined.
const isDefined = (a) => typeof a === "string" || Number.isFinite(a);
const test = (holds) => (...on) => (on.every(isDefined) ? Number(holds(...on)) : NaN);
const FUNCTIONS = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  power: Math.pow,
  mod: (a, b) => (a % b !== 0 && a % b < 0 !== b < 0 ? (a % b) + b : a % b),
  minimum: Math.min,
  maximum: Math.max,
  where: (when, a, b) => (isDefined(when) ? (when ? a : b) : NaN),
  abs: Math.abs,
  sqrt: Math.sqrt,
  exp: Math.exp,
  log: Math.log,
  log1p: Math.log1p,
  log2: Math.log2,
  log10: Math.log10,
  sin: Math.sin,
  cos: Math.cos,
  floor: Math.floor,
  ceil: Math.ceil,
  less: test((a, b) => a < b),
  less_equal: test((a, b) => a <= b),
  greater: test((a, b) => a > b),
  greater_equal: test((a, b) => a >= b),
  equal: test((a, b) => String(a) === String(b)),
  not_equal: test((a, b) => String(a) !== String(b)),
  logical_and: test((a, b) => a !== 0 && b !== 0),
  logical_or: test((a, b) => a !== 0 || b !== 0),
  logical_not: test((a) => a === 0),
};

function evaluate(node, row) {
  if ("input" in node) return row[node.input];
  if ("text" in node) return node.text;
  if ("number" in node) return Number(node.number);
  if ("call" in node) return FUNCTIONS[node.call](...node.on.map((each) => evaluate(each, row)));
  const place = node.by.reduce((at, [input, stops]) => at * stops.length + stops.indexOf(row[input]), 0);
  return node.table[place] ?? NaN;
}

const UNDEFINED = [[0, NaN]];

// The entries that a factor sets, as pairs of a column and a value.
function entries(factor, reduced, row) {
  const x = evaluate(factor.expression, row);
  if (!isDefined(x)) return UNDEFINED;
  if (factor.levels) return levelEntries(factor, reduced, x);
  if (!factor.pieces) return [[0, x]];
  const piece = factor.breaks.filter((edge) => edge <= x).length;
  if (factor.is_bounded && (piece === 0 || piece === factor.breaks.length)) return UNDEFINED;
  const powers = factor.pieces[piece];
  const height = (j) => powers.reduceRight((sum, each) => sum * (x - factor.origins[piece]) + each[j], 0);
  return powers[0].map((_, j) => [j - reduced, height(j)]).slice(Number(reduced));
}

function levelEntries(factor, reduced, x) {
  const code = factor.levels.findIndex((level) => (typeof x === "string" ? level : Number(level)) === x);
  if (code < 0) return UNDEFINED;
  if (!reduced) return [[code, 1]];
  if (factor.contrasts) return factor.contrasts[code].map((value, j) => [j, value]);
  return code === factor.reference ? [] : [[code - (code > factor.reference), 1]];
}

function scores(row) {
  // Where each of several classes has a score, the first gets no offset.
  const first = model.intercept.length > 1 && model.intercept.length === model.classes.length ? 1 : 0;
  const sums = model.intercept.map((each, k) => each + (model.offset === null || k < first ? 0 : row[model.offset]));
  for (const block of model.blocks) {
    let product = [[0, 1]];
    let stride = 1;
    for (const [factor, reduced, width] of block.parts) {
      const own = entries(model.factors[factor], reduced, row);
      if (own === UNDEFINED) return sums.fill(NaN);
      product = own.flatMap(([j, b]) => product.map(([i, a]) => [i + stride * j, a * b]));
      stride *= width;
    }
    for (const [place, value] of product) block.coef[place].forEach((each, k) => (sums[k] += each * value));
  }
  return sums;
}

// The logarithms of ordered classes' probabilities.
function between(score, thresholds) {
  const logSigmoid = (z) => Math.min(z, 0) - Math.log1p(Math.exp(-Math.abs(z)));
  return [...thresholds, Infinity].map((high, k) => {
    const low = k ? thresholds[k - 1] : -Infinity;
    return logSigmoid(score - low) + logSigmoid(high - score) + Math.log(-Math.expm1(low - high));
  });
}

// Of each class against all others, which gives its probability for any number of classes.
function logOdds(row) {
  let own = scores(row);
  if (model.classes.length === 1) return [own[0] - (model.thresholds[0] ?? 0)];
  if (model.thresholds.length) own = between(own[0], model.thresholds);
  const all = own.length < model.classes.length ? [0, ...own] : own;
  return all.map((score, k) => {
    const others = all.filter((_, j) => j !== k);
    const top = Math.max(...others);
    return score - top - Math.log(others.reduce((sum, each) => sum + Math.exp(each - top), 0));
  });
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Builds one input, and returns the function that reads it.
function control(parent, input, at) {
  const line = add(parent, "div", { className: "input" });
  const id = `input-${at}`;
  add(line, "label", { htmlFor: id, textContent: input.name });
  if (input.kind === "choice") {
    const select = add(line, "select", { id });
    input.labels.forEach((text, k) => select.add(new Option(text, k, k === input.start, k === input.start)));
    return () => input.values[select.selectedIndex];
  }
  const box = add(line, "input", { id, type: input.kind, step: "any", defaultValue: input.start });
  if (input.kind === "date") return () => box.valueAsNumber / DAY;
  const range = { min: input.low, max: input.high, step: input.step, defaultValue: input.start };
  const slider = add(line, "input", { ...range, type: "range", ariaLabel: `${input.name}, slider` });
  slider.addEventListener("input", () => (box.value = slider.value));
  box.addEventListener("input", () => (slider.value = box.value));
  return () => box.valueAsNumber;
}

function figure(value) {
  if (!Number.isFinite(value)) return "over 1e308";
  if (value >= 1e6 || (value !== 0 && value < 1e-4)) return value.toExponential(1);
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

function percent(chance) {
  if (chance < 1e-4) return "<0.01%";
  if (chance > 1 - 1e-4) return ">99.99%";
  return `${(100 * chance).toFixed(chance < 0.01 || chance > 0.99 ? 2 : 1)}%`;
}

function show(cells, z) {
  const chance = 1 / (1 + Math.exp(-z));
  const figures = [z, Math.exp(z), chance];
  const texts = Number.isFinite(z) ? [z.toFixed(2), figure(Math.exp(z)), percent(chance)] : ["-", "-", "-"];
  cells.values.forEach((cell, k) => Object.assign(cell, { value: figures[k], textContent: texts[k] }));
  cells.bar.style.width = `${100 * chance || 0}%`;
}

function remark(row, links) {
  if (!links.every(Number.isFinite)) return "The model gives no prediction for these values.";
  const isOutside = (input, at) => row[at] < input.least - 1 * (input.kind === "date") || row[at] > input.most;
  const outside = model.inputs.filter(isOutside).map((input) => input.name);
  return outside.length ? `Beyond the range of the data, so a guess: ${outside.join(", ")}.` : "";
}

const more = document.getElementById("more-inputs");
const readers = model.inputs.map((input, at) =>
  control(at < SHOWN_INPUTS ? document.getElementById("main-inputs") : more, input, at),
);
more.hidden = model.inputs.length <= SHOWN_INPUTS;
const results = model.classes.map((label) => {
  const line = add(document.getElementById("results"), "tr");
  const name = add(line, "th", { scope: "row", textContent: label });
  const bar = add(add(name, "div", { className: "track" }), "div");
  return { bar, values: [0, 1, 2].map(() => add(add(line, "td", { className: "r" }), "data")) };
});

function update() {
  const row = [...readers.map((read) => read()), ...model.held];
  const links = logOdds(row);
  links.forEach((z, k) => show(results[k], z));
  document.getElementById("remark").textContent = remark(row, links);
}

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(update));
update();
