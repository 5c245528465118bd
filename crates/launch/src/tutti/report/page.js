"use strict";
// Times are in nanoseconds. Whatever came from the trace is set as textContent or drawn, and is never markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const add = (parent, tag, text = "") => parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));

function duration(time, digits = 4) {
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([scale]) => time >= scale) ?? [1, "ns"];
  return `${+(time / scale).toPrecision(digits)} ${unit}`;
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 5);
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

function penOf(canvas, width, height) {
  [canvas.width, canvas.height, canvas.style.height] = [width * devicePixelRatio, height * devicePixelRatio, `${height}px`];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#1c2330" });
}

function explain(canvas, describe) {
  const tip = byId("tip");
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  });
}

function showText() {
  document.title = byId("title").textContent = data.title;
  byId("notes").textContent = data.notes.join("\n");
  if (data.grain) byId("grain").textContent = `Short calls are joined into blocks of up to ${duration(data.grain)}.`;
  for (const { title, columns, rows } of data.tables) {
    add(byId("tables"), "h2", title);
    const table = add(byId("tables"), "table");
    for (const cells of [columns, ...rows]) {
      const row = add(table, "tr");
      cells.forEach((cell) => add(row, cells === columns ? "th" : "td", cell));
    }
  }
}

// The names that take the most time get a colour each. Returns the colour of every name.
function showLegend() {
  const [PALETTE, OTHER] = [["#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee7733", "#332288"], "#999"];
  const [busy, colours] = [data.names.map(() => 0), data.names.map(() => OTHER)];
  data.rows.forEach((row) => row.blocks.forEach(([, , , shares]) => shares.forEach(([name, time]) => (busy[name] += time))));
  [...busy.keys()].sort((a, b) => busy[b] - busy[a]).slice(0, PALETTE.length).forEach((name, place) => {
    add(byId("legend"), "span", data.names[name]).style.borderColor = colours[name] = PALETTE[place];
  });
  if (busy.length > PALETTE.length) add(byId("legend"), "span", "others").style.borderColor = OTHER;
  return colours;
}

// For each column that has any, the part of its time that each colour takes. A phase gives way to those within it.
function sharesByColumn(blocks, colours, from, scale, columns) {
  const [found, enclosing] = [[], []];
  function spread([, length, , shares], [left, right], sign) {
    const [first, last] = [left, right].map((time) => Math.min(Math.max((time - from) / scale, 0), columns));
    for (let column = Math.floor(first); column < last; column++) {
      const [part, sums] = [Math.min(last, column + 1) - Math.max(first, column), (found[column] ??= new Map())];
      for (const [name, busy] of shares) {
        sums.set(colours[name], Math.max(0, (sums.get(colours[name]) ?? 0) + (sign * part * busy) / (length || 1)));
      }
    }
  }
  for (const block of blocks.filter(([start, length]) => start + length >= from && start <= from + columns * scale)) {
    const span = [block[0], block[0] + block[1]];
    while (enclosing.length && enclosing.at(-1)[0] + enclosing.at(-1)[1] < span[1]) enclosing.pop();
    if (enclosing.length) spread(enclosing.at(-1), span, -1);
    spread(block, span, 1);
    enclosing.push(block);
  }
  return found;
}

function showTimeline(colours) {
  const [LEFT, TOP, ARROWS, canvas, whole] = [150, 22, 400, byId("timeline"), Math.max(data.end, 1)];
  const pitch = Math.min(26, Math.max(640 / data.rows.length, Math.min(1, 8000 / data.rows.length)));
  let [from, span] = [0, whole];
  const perPixel = () => span / (canvas.clientWidth - LEFT);
  const xOf = (time, scale) => LEFT + (time - from) / scale;
  // What encloses a block is drawn before it.
  data.rows.forEach((row) => row.blocks.sort((a, b) => a[0] - b[0]));

  function draw() {
    const [width, height, scale] = [canvas.clientWidth, TOP + pitch * data.rows.length, perPixel()];
    const pen = penOf(canvas, width, height);
    data.rows.forEach(({ rank, name }, place) => {
      if (place % Math.ceil(14 / pitch) === 0) pen.fillText(`${rank}: ${name}`, 0, TOP + place * pitch + Math.max(pitch / 2, 5));
    });
    pen.clearRect(LEFT - 6, 0, width, height);
    const power = 10 ** Math.floor(Math.log10(scale * 110));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= scale * 110);
    for (let time = Math.ceil(from / step) * step; time < from + span; time += step) {
      pen.fillText(duration(time, 11), xOf(time, scale) + 4, 9);
      pen.fillRect(xOf(time, scale), 2, 1, TOP - 6);
    }
    pen.rect(LEFT, TOP, width, height);
    pen.clip();
    data.rows.forEach((row, place) => {
      const [top, tall] = [TOP + place * pitch, pitch > 4 ? pitch * 0.85 : pitch];
      // In each column of pixels, every colour is as high as its share of the time.
      sharesByColumn(row.blocks, colours, from, scale, width - LEFT).forEach((shares, column) => {
        let filled = 0;
        const whole = Math.max(1, [...shares.values()].reduce((sum, share) => sum + share, 0));
        for (const [colour, share] of [...shares].sort()) {
          filled += share / whole;
          pen.fillStyle = colour;
          pen.fillRect(LEFT + column, top + tall * (1 - filled), 1, (tall * share) / whole);
        }
      });
    });
    const arrows = data.arrows.filter(([[, sent], [, received]]) => received >= from && sent <= from + span);
    [pen.strokeStyle, pen.fillStyle, pen.globalAlpha] = ["#1c2330", "#1c2330", 0.6];
    // More than this many would hide the calls.
    for (const ends of arrows.length <= ARROWS ? arrows : []) {
      const [tail, head] = ends.map(([place, time]) => [xOf(time, scale), TOP + (place + 0.42) * pitch]);
      pen.beginPath();
      pen.moveTo(...tail);
      pen.lineTo(...head);
      pen.stroke();
      pen.fillRect(head[0] - 2, head[1] - 2, 4, 4);
    }
  }

  // Puts `time` under `x`.
  function view(time, x, newSpan) {
    span = Math.min(Math.max(newSpan, 100), whole);
    from = Math.min(Math.max(time - (x - LEFT) * perPixel(), 0), whole - span);
    draw();
  }
  const timeAt = (x) => from + (x - LEFT) * perPixel();
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    view(timeAt(event.offsetX), event.offsetX, span * (event.deltaY > 0 ? 1.4 : 1 / 1.4));
  });
  canvas.addEventListener("pointermove", ({ buttons, offsetX, movementX }) => {
    if (buttons) view(timeAt(offsetX - movementX), offsetX, span);
  });
  canvas.addEventListener("dblclick", () => view(0, LEFT, whole));
  addEventListener("resize", draw);
  explain(canvas, (x, y) => {
    const [row, time] = [data.rows[Math.floor((y - TOP) / pitch)], timeAt(x)];
    const block = x >= LEFT && row?.blocks.findLast(([start, length]) => start <= time && time <= start + length + perPixel());
    if (!block) return row && `rank ${row.rank}, ${row.name}`;
    const [start, length, count, shares] = block;
    const parts = shares.toSorted((a, b) => b[1] - a[1]).map(([name, busy]) => `${data.names[name]}: ${duration(busy)}`);
    const what = count > 1 ? `${count.toLocaleString()} calls in ${duration(length)}, from` : "from";
    return [`rank ${row.rank}, ${row.name}`, ...parts.slice(0, 5), `${what} ${duration(start, 7)}`].join("\n");
  });
  draw();
}

function showMap() {
  const [MARGIN, SIDE, canvas, measure] = [40, 420, byId("map"), byId("measure")];
  const pitch = SIDE / data.groups.length;
  const units = [size, (count) => `${count.toLocaleString()} messages`, duration];
  const nameOf = ([first, last]) => (first === last ? `rank ${first}` : `ranks ${first}-${last}`);

  function draw() {
    const [pen, chosen] = [penOf(canvas, MARGIN + SIDE, MARGIN + SIDE), measure.selectedIndex];
    const most = data.cells.reduce((most, [, values]) => Math.max(most, values[chosen]), 0);
    byId("darkest").textContent = `Darkest: ${units[chosen](most)}`;
    pen.textAlign = "center";
    data.groups.forEach(([first], place) => {
      if (place % Math.ceil(36 / pitch)) return;
      pen.fillText(first, MARGIN / 2, MARGIN + (place + 0.5) * pitch);
      pen.fillText(first, MARGIN + (place + 0.5) * pitch, MARGIN - 10);
    });
    pen.fillStyle = "#f3f5f8";
    pen.fillRect(MARGIN, MARGIN, SIDE, SIDE);
    for (const [[row, column], values] of data.cells.filter(([, values]) => values[chosen] > 0)) {
      pen.fillStyle = `hsl(215 65% ${88 - 63 * Math.sqrt(values[chosen] / most)}%)`;
      pen.fillRect(MARGIN + column * pitch, MARGIN + row * pitch, pitch, pitch);
    }
  }

  // A job of collectives alone has only waits to show.
  if (!data.cells.some(([, [bytes]]) => bytes > 0)) measure.selectedIndex = 2;
  measure.addEventListener("change", draw);
  explain(canvas, (x, y) => {
    const [row, column] = [y, x].map((at) => Math.floor((at - MARGIN) / pitch));
    const values = data.cells.find(([cell]) => cell[0] === row && cell[1] === column)?.[1];
    if (!values) return null;
    const [bytes, messages, waited] = values.map((value, index) => units[index](value));
    return `${nameOf(data.groups[row])} to ${nameOf(data.groups[column])}\n${bytes} in ${messages}\nkept waiting for ${waited}`;
  });
  draw();
}

showText();
showTimeline(showLegend());
showMap();
