// The panels below the output. Each function returns a panel's content, and go(place) jumps.
import { h } from "./dom.js";

export const hint = (text) => [h("p", { className: "hint" }, text)];

function link(place, go) {
  if (!place.line) return place.label && h("span", { className: "place" }, place.label);
  return h("button", { className: "place", onclick: () => go(place) }, place.label);
}

const facts = (...rows) => h("dl", {}, rows.filter(([, value]) => value?.length).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

export function why(name, number, { text, sources, objects }, go) {
  const links = (places) => places.map((place) => link(place, go));
  return [
    h("p", { className: "quote" }, h("b", {}, `${name}:${number}`), text.trim()),
    facts(["Printed by", links(sources.slice(0, 1))], ["Called by", links(sources.slice(1))], ["Objects", links(objects)]),
  ];
}

export function problems(list, go) {
  if (list.length === 0) return hint("No problems.");
  return list.map(({ severity, message, at }) => h("div", { className: `item ${severity}` }, link(at, go), h("pre", {}, message)));
}

export function tests(report, go) {
  const skipped = (report.skipped ?? []).map((t) => h("div", { className: "item" }, link(report.places[t.testName], go), `Skipped: ${t.reason}`));
  if (report.tests.length + skipped.length === 0) return hint("This configuration has no validationTests of its own.");
  const assertion = (a) => h("div", { className: `item ${a.passed ? "passed" : "error"}` },
    h("code", {}, a.description || `${a.type} ${a.target ?? ""}`), a.error && h("pre", {}, a.error));
  return [
    ...report.tests.toSorted((a, b) => a.passed - b.passed).map((t) => h("div", { className: `item ${t.passed ? "passed" : "error"}` },
      link(report.places[t.testName], go), t.description, t.error && h("pre", {}, t.error),
      t.assertions.filter((a) => !a.implicit || !a.passed).map(assertion))),
    ...skipped,
  ];
}

export function journey(j, go) {
  const step = ({ role, file, line, text }) =>
    [role, [link({ label: `${file}:${line}`, output: file, line }, go), h("code", { title: text.trim() }, text.trim())]];
  const steps = facts(["route", j.route], ["endpoints", j.endpoints.join(", ")], ...j.steps.map(step));
  steps.className = "steps";
  return [
    h("div", { className: `item ${j.served ? "passed" : "warning"}` }, h("strong", {}, j.outcome)),
    ...j.events.map((e) => h("div", { className: "item warning" }, `${e.reason} on ${e.kind} ${e.namespace}/${e.name}: ${e.message}`)),
    steps,
  ];
}
