// Draws a Plotly figure in place. Unlike st.plotly_chart, it keeps the zoom when the figure changes.
export default function ({ parentElement, data, setTriggerValue }) {
  let plot = parentElement.querySelector(".routenet-chart");
  if (!plot) {
    plot = parentElement.appendChild(document.createElement("div"));
    plot.className = "routenet-chart";
  }
  plot.style.height = `${data.figure.layout.height}px`;
  plot.wanted = data;
  plot.report = setTriggerValue;

  const draw = () => {
    const { figure, interactive } = plot.wanted;
    const { color, fontFamily } = getComputedStyle(plot);
    const layout = { ...figure.layout, font: { color, family: fontFamily, size: 12 } };
    const config = {
      displaylogo: false,
      displayModeBar: interactive,
      modeBarButtons: [["zoomIn2d", "zoomOut2d", "autoScale2d"]],
      scrollZoom: interactive,
      doubleClick: interactive && "autosize",
    };
    window.Plotly.react(plot, figure.data, layout, config);
    if (plot.listening) return;
    plot.listening = true;
    plot.on("plotly_click", ({ points: [point] }) => {
      if (point.data.meta) plot.report("picked", { kind: point.data.meta, row: point.pointNumber, of: plot.wanted.of });
    });
    new ResizeObserver(() => plot.offsetParent && window.Plotly.Plots.resize(plot)).observe(plot);
  };
  if (window.Plotly) draw();
  else window.addEventListener("routenet-plotly", draw, { once: true });
}
