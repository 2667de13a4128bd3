import { server } from "./server.js";

export const NONE = "–";

const exact = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => (number == null ? NONE : exact.format(number));
export const compact = (number) => (number == null ? NONE : short.format(number));
export const counted = (number, noun) => `${compact(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sum = (records, name) => records.reduce((total, record) => total + (record[name] ?? 0), 0);

export function rate(rowsInAMinute) {
  if (!rowsInAMinute) return "0 rows/s";
  return rowsInAMinute < 60 ? `${rowsInAMinute} rows/min` : `${compact(rowsInAMinute / 60)} rows/s`;
}

export function bytes(size) {
  if (size == null) return NONE;
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 5);
  const scaled = size / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(millis) {
  if (millis == null) return NONE;
  const units = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
  ];
  const [unit, size] = units.find(([, length]) => millis >= 2 * length) ?? ["s", 1000];
  return millis > 0 && millis < 1000 ? `${Math.round(millis)} ms` : `${Math.round(Math.max(millis, 0) / size)} ${unit}`;
}

export function ago(time) {
  if (time == null) return NONE;
  return server.now - time < 1000 ? "just now" : `${duration(server.now - time)} ago`;
}

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const seconds = (time) => duration(time == null ? null : 1000 * time);
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
