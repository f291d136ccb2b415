// A chart over time, by uPlot, that follows its container's width and the theme.

import { colour, el, short } from "./dom.js";

const HEIGHT = 130;
const SHORTEST_SECONDS = 30;
const MOST_DOTS = 30;

const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en", { hourCycle: "h23" });
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4, notation: "compact" });

function axis(options) {
  const line = { stroke: () => colour("line"), width: 1 };
  return { stroke: () => colour("muted"), font: `11px ${getComputedStyle(document.body).fontFamily}`, grid: line, ticks: { show: false }, ...options };
}

function drawMarks(plot, times) {
  const { ctx: pen, bbox: { top, height } } = plot;
  const size = 4 * devicePixelRatio;
  pen.save();
  pen.fillStyle = colour("bad");
  pen.strokeStyle = `${colour("bad")}59`;
  pen.lineWidth = devicePixelRatio;
  for (const time of times.filter((each) => each >= plot.scales.x.min && each <= plot.scales.x.max)) {
    const x = plot.valToPos(time, "x", true);
    pen.stroke(new Path2D(`M${x},${top}v${height}`));
    pen.fill(new Path2D(`M${x - size},${top}h${2 * size}l${-size},${1.5 * size}z`));
  }
  pen.restore();
}

/** `series` are [label, colour's name]. `show(columns, marks)` takes times and a column for each, and times to mark. */
export function chart(label, series, signal, { fromZero = false } = {}) {
  const element = el("div.chart", { role: "img", "aria-label": label });
  let marked = [];
  // For a single point, the ends that uPlot offers are years apart.
  const span = ({ data: [times] }) => {
    const [first, last] = [times[0], times.at(-1)];
    const end = Math.max(last ?? Date.now() / 1000, ...marked);
    return [Math.min(first ?? end, end - SHORTEST_SECONDS), end];
  };
  const line = ([name, tone]) => ({
    label: name, width: 1.5, stroke: () => colour(tone), fill: () => (fromZero ? `${colour(tone)}1f` : null),
    points: { show: ({ data: [times] }) => !fromZero && times.length <= MOST_DOTS, size: 4, fill: () => colour(tone) },
    value: (plot, value, index) => {
      const shown = value ?? plot.data[index].at(-1);
      return shown == null ? "–" : (fromZero ? short : figure)(shown);
    },
  });
  const plot = new uPlot({
    width: 300, height: HEIGHT, padding: [8, 22, 0, 0], cursor: { y: false, drag: { x: false } },
    scales: { x: { range: span }, y: fromZero ? { range: (_, __, most) => [0, Math.max(1, most * 1.15)] } : {} },
    axes: [axis({ size: 24, space: 80, values: (_, ticks) => ticks.map(clock) }), axis({ size: 44, space: 26, values: (_, ticks) => ticks.map(figure) })],
    series: [{ label: "Time", value: (_, value) => (value == null ? "latest" : clock(value)) }, ...series.map(line)],
    hooks: { draw: [(drawn) => drawMarks(drawn, marked)] },
  }, [[], ...series.map(() => [])], element);

  const sized = new ResizeObserver(([{ contentRect }]) => plot.setSize({ width: contentRect.width, height: HEIGHT }));
  sized.observe(element);
  document.addEventListener("theme", () => plot.redraw(), { signal });
  signal.addEventListener("abort", () => {
    sized.disconnect();
    plot.destroy();
  });
  const show = (columns, marks = []) => {
    marked = marks;
    plot.setData(columns);
  };
  return { element, show };
}
