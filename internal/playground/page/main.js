import { $, h } from "./dom.js";
import { Pane } from "./pane.js";
import * as panels from "./panels.js";

const typingPause = 200; // ms
const token = location.hash.slice(1);

const templates = new Pane($("#templates"), { onEdit });
const manifests = new Pane($("#manifests"), { onEdit });
const output = new Pane($("#output"), { onPick: explain });

let examples = [];
let drafts = {}; // the edited examples, by index
let rendered = []; // the files that the output came from
let timer;

// latest returns a function that calls the server, and gives up its previous call.
function latest() {
  let controller;
  const call = async (path, body) => {
    call.abort();
    controller = new AbortController();
    const response = await fetch(`api/${path}`, {
      method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body), signal: controller.signal,
    }).catch((error) => {
      throw isAbort(error) ? error : new Error("The playground does not answer. Is platen playground still running?");
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  call.abort = () => controller?.abort();
  return call;
}

const isAbort = (error) => error.name === "AbortError";
const calls = { examples: latest(), render: latest(), check: latest(), test: latest(), line: latest(), request: latest() };

// attempt runs an action, and hands the message of its failure to report.
async function attempt(action, report) {
  try {
    await action();
  } catch (error) {
    if (!isAbort(error)) report(error.message);
  }
}

const fill = (id, content) => $(`#${id}`).replaceChildren(...content);
const showFailure = (message) => Object.assign($("#failure"), { hidden: !message, textContent: message });
const setStatus = (name, className, textContent, title = "") => Object.assign($(`#status-${name}`), { className, textContent, title });
const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

function showPanel(name) {
  for (const tab of document.querySelectorAll("#panels [role=tab]")) {
    tab.ariaSelected = tab.dataset.panel === name;
    $(`#${tab.dataset.panel}`).hidden = tab.dataset.panel !== name;
  }
}

function showProblems(problems) {
  templates.diagnose(problems);
  manifests.diagnose(problems);
  fill("problems", panels.problems(problems, go));
  $("#problem-count").textContent = problems.length || "";
  if (problems.some((p) => p.severity === "error")) showPanel("problems");
}

// go jumps to a place in a file, in an output, or in one of the bundled templates given.
function go({ file, template, output: name, line, column }, bundled = {}) {
  if (name) return output.has(name) && output.reveal(name, line);
  if (file) return (templates.has(file) ? templates : manifests).reveal(file, line, column);
  if (!bundled[template]) return;
  templates.show(templates.files()[0].name);
  templates.keep((_, kind) => kind !== "bundled");
  templates.add(template, bundled[template], "bundled");
  templates.reveal(template, line, column);
}

function explain(name, line) {
  output.reveal(name, line, 0, { moveCursor: false, y: "nearest" });
  showPanel("why");
  attempt(async () => {
    const answer = await calls.line("line", { files: rendered, output: name, line });
    const jump = (place) => go(place, answer.templates);
    fill("why", panels.why(name, line, answer, jump));
    manifests.unmark();
    answer.objects.filter((place) => manifests.has(place.file)).slice(-1).forEach(jump);
    jump(answer.sources[0]);
  }, (message) => fill("why", panels.hint(message)));
}

function showOutputs(outputs) {
  const rank = ({ name }) => (name === "haproxy.cfg" ? 0 : name.endsWith(".map") ? 1 : 2);
  const shown = outputs.filter((o) => rank(o) === 0 || o.secret || o.text.trim() !== "").sort((a, b) => rank(a) - rank(b));
  const isFirst = output.current === undefined;
  output.keep((name) => shown.some((o) => o.name === name));
  for (const { name, text, secret, own } of shown) {
    const content = secret ? "This file holds keys or credentials, which are never shown." : text.replace(/\n$/, "");
    if (!output.has(name)) output.add(name, isFirst ? content : "", /\.(cfg|map)$/.test(name) && !secret ? "output" : "plain");
    output.replace(name, content, own);
  }
  output.show();
}

function refresh() {
  const files = [...templates.files(), ...manifests.files()];
  attempt(async () => {
    const { outputs, problems } = await calls.render("render", { files });
    showFailure("");
    showProblems(problems);
    $("#output").classList.toggle("stale", !outputs);
    if (!outputs) {
      setStatus("render", "error", count(problems.length, "error"));
      setStatus("check", "", "haproxy -c");
      setStatus("tests", "", "Tests");
      fill("tests", panels.hint("The tests run once the files render."));
      return;
    }
    rendered = files;
    showOutputs(outputs);
    setStatus("render", problems.length ? "warning" : "passed", problems.length ? count(problems.length, "warning") : "Rendered");
    check(files, problems);
    test(files);
    if (!$("#request").hidden) request();
  }, showFailure);
}

function check(files, problems) {
  attempt(async () => {
    const { version, refusal, output: file, line } = await calls.check("check", { files });
    setStatus("check", refusal ? "error" : "passed", `HAProxy ${version} ${refusal ? "refuses" : "accepts"} it`, "The verdict of haproxy -c");
    output.diagnose(refusal ? [{ ...refusal, at: { file, line } }] : []);
    if (refusal) showProblems([refusal, ...problems]);
  }, (message) => setStatus("check", "", "Not checked", message));
}

function test(files) {
  attempt(async () => {
    const report = await calls.test("test", { files });
    fill("tests", panels.tests(report, go));
    if (report.failedTests) setStatus("tests", "error", `${count(report.failedTests, "test")} failed`);
    else if (report.passedTests) setStatus("tests", "passed", `${count(report.passedTests, "test")} passed`);
    else setStatus("tests", "", "No tests");
  }, (message) => {
    setStatus("tests", "", "Not tested", message);
    fill("tests", panels.hint(message));
  });
}

function request() {
  attempt(
    async () => fill("journey", panels.journey(await calls.request("request", { files: rendered, url: $("#url").value }), go)),
    (message) => fill("journey", panels.problems([{ severity: "error", message, at: {} }])),
  );
}

// outdate drops all that is under way, since it concerns text that has changed.
function outdate() {
  clearTimeout(timer);
  Object.values(calls).forEach((call) => call.abort());
  for (const name of ["render", "check", "tests"]) $(`#status-${name}`).className = "busy";
}

function onEdit() {
  outdate();
  timer = setTimeout(() => {
    keepDraft();
    refresh();
  }, typingPause);
}

function keepDraft() {
  drafts[$("#examples").value] = { templates: templates.files(), manifests: manifests.files() };
  save();
}

// The tab's storage carries edits over a reload. Manifests may hold Secrets, so nothing outlives the tab.
function save() {
  try {
    sessionStorage.setItem("edits", JSON.stringify({ token, drafts, open: $("#examples").value }));
  } catch {
    sessionStorage.removeItem("edits"); // too large
  }
}

function open() {
  const index = $("#examples").value;
  const files = drafts[index] ?? examples[index];
  outdate();
  for (const [pane, list] of [[templates, files.templates], [manifests, files.manifests]]) {
    pane.keep(() => false);
    list.forEach(({ name, text }) => pane.add(name, text, "input"));
    pane.show();
  }
  output.keep(() => false);
  $("#url").value = examples[index].url;
  fill("why", panels.hint("Click a line of the output to see which template printed it, and from which objects."));
  fill("journey", panels.hint("The request goes to a scratch HAProxy, in which an echo server stands in for every endpoint."));
  save();
  refresh();
}

$("#examples").onchange = open;
$("#reset").onclick = () => {
  delete drafts[$("#examples").value];
  open();
};
$("#request form").onsubmit = (event) => {
  event.preventDefault();
  request();
};
for (const button of document.querySelectorAll("[data-panel]")) button.onclick = () => showPanel(button.dataset.panel);
addEventListener("hashchange", () => location.reload()); // the link of a new run
showPanel("why");

attempt(async () => {
  examples = await calls.examples("examples", {});
  fill("examples", examples.map(({ title }, value) => h("option", { value }, title)));
  const saved = JSON.parse(sessionStorage.getItem("edits"));
  if (saved?.token === token) [drafts, $("#examples").value] = [saved.drafts, saved.open];
  open();
}, showFailure);
