// Draws a Plotly figure in place. Unlike st.plotly_chart, it keeps the zoom when the figure changes.
// A map lists its nodes and links in layout.meta, and gets labels, hovers and the editing tools from here.
const NODE_REACH_PX = 11;
const LINK_REACH_PX = 7;
const DRAG_PX = 4;
const MAX_LABELS = 70;
const JOINING_TOOLS = ["link", "flow"];

export default function draw({ parentElement, data, setTriggerValue }) {
  let plot = parentElement.querySelector(".routenet-chart");
  if (!plot) {
    plot = parentElement.appendChild(document.createElement("div"));
    plot.className = "routenet-chart";
  }
  plot.style.cssText = `position: relative; height: ${data.figure.layout.height}px`;
  plot.wanted = data;
  plot.report = (action) => setTriggerValue?.("acted", { ...action, of: plot.wanted.of, tool: plot.wanted.tool });

  const paint = async () => {
    const { meta, ...layout } = plot.wanted.figure.layout;
    const { color, fontFamily } = getComputedStyle(plot);
    const isMap = Boolean(meta);
    plot.things = meta;
    // Plotly's own uirevision loses part of a zoom when the axes are tied to each other.
    if (plot.zoomedOn !== undefined && plot.zoomedOn === plot.wanted.of) {
      for (const axis of ["xaxis", "yaxis"]) layout[axis] = { ...layout[axis], range: plot._fullLayout[axis].range };
    } else plot.zoomedOn = undefined;
    await window.Plotly.react(
      plot,
      plot.wanted.figure.data,
      structuredClone({ ...layout, font: { color, family: fontFamily, size: 12 } }),
      {
        displaylogo: false,
        displayModeBar: isMap,
        modeBarButtons: [["zoomIn2d", "zoomOut2d", "autoScale2d"]],
        scrollZoom: isMap && Boolean(setTriggerValue),
        doubleClick: false,
      },
    );
    if (!plot.watched) {
      plot.watched = true;
      new ResizeObserver(() => plot.offsetParent && window.Plotly.Plots.resize(plot)).observe(plot);
      if (isMap) plot.refresh = attachMap(plot);
    }
    plot.refresh?.();
    plot.dispatchEvent(new Event("routenet-painted"));
  };
  if (window.Plotly) paint();
  else window.addEventListener("routenet-plotly", paint, { once: true });
}

function attachMap(plot) {
  const overlay = svg("svg", plot, { style: "position: absolute; inset: 0; pointer-events: none; overflow: hidden" });
  const labels = svg("g", overlay, { fill: "currentColor", "font-size": 11, "text-anchor": "middle" });
  const band = svg("path", overlay, { stroke: "#2574d4", "stroke-width": 2, "stroke-dasharray": "5 4", fill: "none" });
  const tip = plot.appendChild(document.createElement("div"));
  tip.className = "routenet-tip";
  tip.style.cssText = `position: absolute; display: none; pointer-events: none; z-index: 5; white-space: pre;
    background: #1f2a36; color: white; font-size: 12px; padding: 4px 8px; border-radius: 4px`;
  let pressed = null; // where the button went down, and on which node
  let anchor = null; // the node that a new link or flow starts from

  const axes = () => [plot._fullLayout.xaxis, plot._fullLayout.yaxis];
  const toPixels = (point) => axes().map((axis, k) => axis._offset + axis.l2p(point[k]));
  const toMap = (pixel) => axes().map((axis, k) => axis.p2l(pixel[k] - axis._offset));
  const inView = (pixel) => axes().every((axis, k) => pixel[k] > axis._offset && pixel[k] < axis._offset + axis._length);
  const pixelOf = (event) => {
    const box = plot.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };

  function thingAt(pixel) {
    const { nodes, links } = plot.things;
    const at = nodes.at.map(toPixels);
    const node = nearest(at, (point) => distance(pixel, point), Math.min(NODE_REACH_PX, 4 + 600 / at.length));
    if (node >= 0) return { kind: "node", row: node };
    const oneWay = new Set(links.oneWay);
    const away = (middle, row) => {
      const bend = toPixels(middle);
      const beyond = oneWay.has(row) ? toSegment(pixel, bend, at[links.target[row]]) : Infinity;
      return Math.min(toSegment(pixel, at[links.source[row]], bend), beyond);
    };
    const link = nearest(links.middle, away, LINK_REACH_PX);
    return link >= 0 ? { kind: "link", row: link } : { kind: "nothing" };
  }

  // The server gets names, since rows may have shifted by the time that it hears of a click.
  function named({ kind, row }) {
    const { nodes, links } = plot.things;
    if (kind !== "link") return { kind, name: nodes.name[row] };
    return { kind, name: links.name[row], source: nodes.name[links.source[row]], other: nodes.name[links.target[row]] };
  }

  function showTip(thing, [x, y]) {
    const { nodes, links } = plot.things;
    tip.style.display = thing.kind === "nothing" ? "none" : "block";
    if (thing.kind === "nothing") return;
    const title = document.createElement("b");
    const { name, source, other } = named(thing);
    title.textContent = thing.kind === "node" ? name : `${source} → ${other}`;
    tip.replaceChildren(title, `\n${(thing.kind === "node" ? nodes : links).note[thing.row]}`.trimEnd());
    tip.style.left = `${Math.max(0, x + 14 + tip.offsetWidth > plot.offsetWidth ? x - 14 - tip.offsetWidth : x + 14)}px`;
    tip.style.top = `${y + 14}px`;
  }

  // The best-connected nodes come first, and zooming in makes room for more.
  function placeLabels() {
    const { nodes, labelOrder } = plot.things;
    const [width, height] = axes().map((axis) => axis._offset + axis._length);
    overlay.setAttribute("width", width);
    overlay.setAttribute("height", height);
    labels.replaceChildren();
    const shown = labelOrder.map((row) => [row, toPixels(nodes.at[row])]).filter(([, pixel]) => inView(pixel));
    const gap = shown.length > 2 * MAX_LABELS ? 40 : 2;
    const page = getComputedStyle(plot.closest(".stApp") ?? document.body).backgroundColor;
    labels.style.cssText = `stroke: ${page}; stroke-width: 3px; stroke-opacity: 0.8; paint-order: stroke`;
    const hops = (plot.layout.annotations ?? []).map(({ x, y }) => toPixels([x, y]));
    const taken = hops.map(([x, y]) => ({ x, y: y + 13, half: 24 }));
    for (const [row, [centre, y]] of shown) {
      const half = 3 * nodes.name[row].length;
      const x = Math.max(half, Math.min(centre, width - half));
      const clear = (box) => Math.abs(box.x - x) > box.half + half + gap || Math.abs(box.y - y) > 11 + gap;
      if (taken.length >= MAX_LABELS || !taken.every(clear)) continue;
      taken.push({ x, y, half });
      svg("text", labels, { x, y: y < 20 ? y + 18 : y - 9 }).textContent = nodes.name[row];
    }
  }

  function stretchBand(pixel) {
    const { nodes, links } = plot.things;
    const moving = plot.wanted.tool === "move" && pressed?.node !== undefined;
    const ends = moving ? links.target.filter((_, row) => links.source[row] === pressed.node) : [anchor ?? []].flat();
    const ring = moving ? `M${pixel} m-6,0 a6,6 0 1 0 12,0 a6,6 0 1 0 -12,0` : "";
    band.setAttribute("d", ring + ends.map((row) => `M${toPixels(nodes.at[row])} L${pixel}`).join(" "));
  }

  function press(event) {
    const pixel = pixelOf(event);
    if (event.button || !inView(pixel) || event.target.closest(".modebar")) return;
    const thing = thingAt(pixel);
    const grabs = thing.kind === "node" && ["move", ...JOINING_TOOLS].includes(plot.wanted.tool);
    pressed = { pixel, node: grabs ? thing.row : undefined };
    if (grabs) event.preventDefault(); // which keeps Plotly from panning
    if (grabs && plot.wanted.tool !== "move") anchor ??= thing.row;
    window.addEventListener("pointerup", release, { once: true });
  }

  function release(event) {
    const pixel = pixelOf(event);
    const { node } = pressed;
    const dragged = distance(pixel, pressed.pixel) > DRAG_PX;
    const [thing, [x, y]] = [thingAt(pixel), toMap(pixel)];
    pressed = null;
    if (JOINING_TOOLS.includes(plot.wanted.tool)) {
      const joins = anchor !== null && thing.kind === "node" && thing.row !== anchor;
      if (joins) plot.report({ ...named({ kind: "node", row: anchor }), other: named(thing).name });
      if (joins || thing.kind !== "node") anchor = null;
    } else if (dragged && node !== undefined) plot.report({ ...named({ kind: "node", row: node }), x, y });
    else if (!dragged && plot.wanted.tool !== "move") plot.report({ ...named(thing), x, y });
    stretchBand(pixel);
  }

  plot.addEventListener("pointerdown", press, true);
  plot.addEventListener("pointerleave", () => showTip({ kind: "nothing" }, [0, 0]));
  plot.addEventListener("pointermove", (event) => {
    const pixel = pixelOf(event);
    const thing = pressed || !inView(pixel) ? { kind: "nothing" } : thingAt(pixel);
    const free = plot.wanted.tool === "node" ? "crosshair" : "grab";
    plot.querySelector(".nsewdrag").style.cursor = thing.kind === "nothing" ? free : "pointer";
    showTip(thing, pixel);
    stretchBand(pixel);
  });
  plot.on("plotly_relayout", (changes) => {
    if (Object.keys(changes).some((key) => key.includes("range"))) plot.zoomedOn = plot.wanted.of;
    placeLabels();
  });
  plot.on("plotly_relayouting", () => labels.replaceChildren());

  let drawnFor = "";
  return () => {
    if (drawnFor !== (drawnFor = `${plot.wanted.of} ${plot.wanted.tool}`)) {
      anchor = null;
      band.setAttribute("d", "");
      tip.style.display = "none";
    }
    placeLabels();
  };
}

function svg(tag, parent, attributes) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function nearest(items, distanceOf, reach) {
  let best = -1;
  items.forEach((item, row) => {
    const away = distanceOf(item, row);
    if (away < reach) [best, reach] = [row, away];
  });
  return best;
}

function distance([x, y], [u, v]) {
  return Math.hypot(x - u, y - v);
}

function toSegment(point, [x, y], [u, v]) {
  const along = ((point[0] - x) * (u - x) + (point[1] - y) * (v - y)) / ((u - x) ** 2 + (v - y) ** 2 || 1);
  const share = Math.max(0, Math.min(1, along));
  return distance(point, [x + share * (u - x), y + share * (v - y)]);
}
