// Line charts over time, drawn by uPlot.

import { byId, make } from "./dom.js";
import { localTime } from "./words.js";

const FONT = "11px system-ui, sans-serif";
// uPlot would also step by 2.5, and a tick at 0.25% would then be labelled 0.3%.
const STEPS = Array.from({ length: 15 }, (_, n) => [1, 2, 5].map((digit) => Number(`${digit}e${n - 3}`))).flat();

// A canvas cannot read a CSS variable, so let an element work it out.
function color(name) {
  const probe = document.body.appendChild(make("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

// The first tick, and each that starts a day, has its date beneath it.
function clock(_, ticks, _axis, _space, seconds) {
  const format = (tick, parts) => new Date(1000 * tick).toLocaleString("en", parts);
  const day = (tick) => format(tick, { month: "short", day: "numeric" });
  const year = (tick) => format(tick, { year: "numeric" });
  const time = (tick) => format(tick, { hour: "2-digit", minute: "2-digit", second: seconds < 60 ? "2-digit" : undefined, hourCycle: "h23" });
  const [upper, lower] = seconds >= 86400 ? [day, year] : [time, day];
  return ticks.map((tick, at) => (at && lower(tick) === lower(ticks[at - 1]) ? upper(tick) : `${upper(tick)}\n${lower(tick)}`));
}

export class Chart {
  constructor(id, format, least = 1) {
    Object.assign(this, { element: byId(id), format, least });
    this.height = this.element.classList.contains("small") ? 145 : 195;
    this.element.setAttribute("role", "img");
    new ResizeObserver(() => this.element.clientWidth && this.plot?.setSize(this.size())).observe(this.element);
  }

  size() {
    return { width: this.element.clientWidth, height: this.height };
  }

  // Each line has a label, a color and values, and may have a `dash` or be retired. The first is filled.
  draw(time, lines) {
    const look = JSON.stringify([color("line"), lines.map(({ label, isRetired }) => [label, isRetired])]);
    const data = [time, ...lines.map(({ values }) => values)];
    if (look === this.look) {
      this.plot.setData(data);
    } else {
      this.look = look;
      this.plot?.destroy();
      this.plot = new uPlot(this.options(lines), data, this.element);
    }
    const latest = lines.map((line) => `${line.label} ${this.text(line, line.values)}`);
    this.element.setAttribute("aria-label", `Latest: ${latest.join(", ")}`);
    this.element.classList.toggle("blank", lines.every(({ values }) => values.every((v) => v == null)));
  }

  // Under the pointer, or else the latest.
  text({ isRetired }, values, index) {
    if (isRetired && index == null) return "retired";
    const value = index == null ? values.findLast((each) => each != null) : values[index];
    return value == null ? "–" : this.format(value);
  }

  options(lines) {
    const axis = { stroke: color("quiet"), font: FONT, ticks: { show: false } };
    const grid = { stroke: color("line"), width: 1 };
    const label = (_, ticks) => ticks.map((tick) => this.format(tick).replace(".0%", "%"));
    return {
      ...this.size(),
      padding: [8, 28, 0, 0],
      cursor: { y: false, drag: { x: false } },
      legend: { markers: { fill: (_, index) => color(lines[index - 1]?.color ?? "quiet") } },
      scales: { y: { range: (_, __, most) => [0, Math.max(this.least, 1.15 * (most ?? 0))] } },
      axes: [
        { ...axis, grid: { show: false }, values: clock, space: 64, size: 38 },
        { ...axis, grid, values: label, incrs: STEPS, size: 46, gap: 4, space: 36 },
      ],
      series: [{ label: "time", value: moment }, ...lines.map((line, index) => this.series(line, index))],
    };
  }

  series(line, index) {
    const stroke = color(line.color);
    return {
      label: line.label,
      stroke,
      width: index ? 1.5 : 2.25,
      dash: line.dash ?? [],
      fill: index ? undefined : stroke.replace("rgb", "rgba").replace(")", ", 0.08)"),
      points: { show: false, size: 4, fill: stroke, filter: loneValues },
      value: (plot, _, number, at) => this.text(line, plot.data[number], at),
    };
  }
}

const moment = (plot, _, __, at) => localTime(plot.data[0].at(at ?? -1));

// A value between two gaps has no line to show it.
function loneValues(plot, number) {
  const values = plot.data[number];
  return [...values.keys()].filter((i) => values[i] != null && values[i - 1] == null && values[i + 1] == null);
}
