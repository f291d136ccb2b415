// A chart over time, by uPlot, that follows its container's width and the theme.

import { colour, el, short } from "../core/dom.js";

const SHORTEST_SECONDS = 20;
const MOST_DOTS = 30;
// A mark further from the values than this many times their span would squeeze them into a corner.
const FURTHEST_MARK = 4;
const NEAR_SECONDS = 900;
const DAY_SECONDS = 86_400;
const LABEL_ROOM = 14;

const font = () => `11px ${getComputedStyle(document.body).fontFamily}`;
const dayOf = (seconds) => new Date(seconds * 1000).toLocaleDateString("en", { month: "short", day: "numeric" });
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en", { hourCycle: "h23" });
const isToday = (seconds) => new Date(seconds * 1000).toDateString() === new Date().toDateString();
const moment = (seconds) => (isToday(seconds) ? clock(seconds) : `${dayOf(seconds)}, ${clock(seconds)}`);
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4, notation: "compact" });

const axis = (options) => ({ stroke: () => colour("muted"), font: font(), grid: { stroke: () => colour("line"), width: 1 }, ticks: { show: false }, ...options });

function timeLabels(_, ticks, __, ___, step) {
  if (step >= DAY_SECONDS) return ticks.map(dayOf);
  const isNewDay = (tick, index) => (index ? dayOf(tick) !== dayOf(ticks[index - 1]) : !isToday(tick));
  return ticks.map((tick, index) => (isNewDay(tick, index) ? `${clock(tick)}\n${dayOf(tick)}` : clock(tick)));
}

/** For a single point, the ends that uPlot offers are years apart. */
function span(times, marks) {
  const reach = Math.max(NEAR_SECONDS, FURTHEST_MARK * (times.at(-1) - times[0]));
  const near = marks.map((mark) => mark.time).filter((time) => !times.length || (time > times[0] - reach && time < times.at(-1) + reach));
  const ends = [...times.slice(0, 1), ...times.slice(-1), ...near];
  const end = ends.length ? Math.max(...ends) : Date.now() / 1000;
  return [Math.min(...ends, end - SHORTEST_SECONDS), end];
}

/** Each has its label, where there is room. One that `ends` something points up, so colour is not the only sign. */
function drawMarks(plot, marks) {
  const { ctx: pen, bbox: { top, height }, scales: { x: { min, max } } } = plot;
  const size = 4 * devicePixelRatio;
  let freeFrom = -Infinity;
  pen.save();
  Object.assign(pen, { lineWidth: devicePixelRatio, font: font().replace("11px", `${10 * devicePixelRatio}px`), textAlign: "left", textBaseline: "bottom" });
  for (const { time, tone, label, ends } of marks.filter((mark) => mark.time >= min && mark.time <= max).sort((a, b) => a.time - b.time)) {
    const x = plot.valToPos(time, "x", true);
    [pen.fillStyle, pen.strokeStyle] = [colour(tone), `${colour(tone)}66`];
    pen.stroke(new Path2D(`M${x},${top}v${height}`));
    pen.fill(new Path2D(`M${x - size},${top + (ends ? 1.5 * size : 0)}h${2 * size}l${-size},${(ends ? -1.5 : 1.5) * size}z`));
    const { width } = pen.measureText(label);
    const left = Math.max(0, Math.min(x - width / 2, pen.canvas.width - width));
    if (left < freeFrom) continue;
    pen.fillText(label, left, top - 1);
    freeFrom = left + width + size;
  }
  pen.restore();
}

/** `series` are [label, colour's name]. `show(columns, marks)` takes times in seconds and a column for each series,
 *  and marks as {time, tone, label, ends}. */
export function chart(label, series, signal, { fromZero = false, height = 140 } = {}) {
  const element = el("div.chart", { role: "img", "aria-label": label });
  let marked = [];
  const line = ([name, tone]) => ({
    label: name, width: 1.5, stroke: () => colour(tone), fill: () => (fromZero ? `${colour(tone)}1f` : null),
    points: { show: ({ data: [times] }) => !fromZero && times.length <= MOST_DOTS, size: 4, fill: () => colour(tone) },
    value: (plot, value, index) => {
      const shown = value ?? plot.data[index].at(-1);
      return shown == null ? "–" : (fromZero ? short : figure)(shown);
    },
  });
  const plot = new uPlot({
    width: 300, height, padding: [fromZero ? 8 : LABEL_ROOM, 24, 0, 0], cursor: { y: false, drag: { x: false } },
    scales: { x: { range: ({ data: [times] }) => span(times, marked) }, y: fromZero ? { range: (_, __, most) => [0, Math.max(1, most * 1.15)] } : {} },
    axes: [axis({ size: fromZero ? 24 : 34, space: 80, values: timeLabels }), axis({ size: 44, space: 26, values: (_, ticks) => ticks.map(figure) })],
    series: [{ label: "Time", value: (_, value) => (value == null ? "latest" : moment(value)) }, ...series.map(line)],
    hooks: { draw: [(drawn) => drawMarks(drawn, marked)] },
  }, [[], ...series.map(() => [])], element);

  const sized = new ResizeObserver(([{ contentRect }]) => plot.setSize({ width: contentRect.width, height }));
  sized.observe(element);
  document.addEventListener("theme", () => plot.redraw(), { signal });
  signal.addEventListener("abort", () => {
    sized.disconnect();
    plot.destroy();
  });
  const show = (columns, marks = []) => {
    marked = marks;
    // With no values uPlot would draw no axis to hang the marks on.
    plot.setData(columns[0].length || !marks.length ? columns : [[marks[0].time], ...series.map(() => [null])]);
  };
  return { element, show };
}
