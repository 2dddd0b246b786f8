// A Pane is a row of tabs above one CodeMirror view.
import * as cm from "./codemirror/codemirror.js";
import { h } from "./dom.js";
import { haproxy, templateTags } from "./syntax.js";

// lineMarks returns a field that gives lines a class, and the effect that says which.
function lineMarks(className) {
  const set = cm.StateEffect.define();
  const decoration = cm.Decoration.line({ class: className });
  const field = cm.StateField.define({
    create: () => cm.Decoration.none,
    update(marks, { effects, changes, newDoc }) {
      const numbers = effects.find((effect) => effect.is(set))?.value;
      if (!numbers) return marks.map(changes);
      return cm.Decoration.set(numbers.filter((n) => n <= newDoc.lines).map((n) => decoration.range(newDoc.line(n).from)));
    },
    provide: (self) => cm.EditorView.decorations.from(self),
  });
  return { set, field };
}

const target = lineMarks("line-target");
const changed = lineMarks("line-changed");
const own = lineMarks("line-own");

const common = [
  cm.lineNumbers(), cm.lintGutter(), cm.drawSelection(), cm.search({ top: true }), cm.syntaxHighlighting(cm.classHighlighter),
  cm.keymap.of([...cm.defaultKeymap, ...cm.searchKeymap]), target.field, changed.field, own.field,
];
const readOnly = cm.EditorState.readOnly.of(true);
const kinds = {
  input: [cm.yaml(), templateTags, cm.history(), cm.bracketMatching(), cm.keymap.of([...cm.historyKeymap, cm.indentWithTab])],
  bundled: [readOnly, templateTags],
  output: [readOnly, cm.EditorView.lineWrapping, haproxy],
  plain: [readOnly, cm.EditorView.lineWrapping],
};

export class Pane {
  #documents = new Map(); // by name: {kind, state, scroll}
  #tabs;
  #listener;
  current;

  // onEdit follows a user's edit, and onPick a move of the cursor, with its line.
  constructor(root, { onEdit, onPick }) {
    this.#tabs = root.querySelector("nav");
    this.view = new cm.EditorView({ parent: root.querySelector(".editor") });
    this.#listener = [
      cm.EditorView.contentAttributes.of({ "aria-label": root.ariaLabel }),
      cm.EditorView.updateListener.of(({ docChanged, state, transactions }) => {
        if (docChanged) onEdit?.();
        if (transactions.some((t) => t.isUserEvent("select"))) onPick?.(this.current, state.doc.lineAt(state.selection.main.head).number);
      }),
    ];
  }

  has(name) {
    return this.#documents.has(name);
  }

  // files returns what the user can edit.
  files() {
    return [...this.#documents].filter(([, d]) => d.kind === "input").map(([name]) => ({ name, text: this.#state(name).doc.toString() }));
  }

  add(name, text, kind) {
    this.#documents.set(name, { kind, state: cm.EditorState.create({ doc: text, extensions: [common, kinds[kind], this.#listener] }) });
  }

  // keep drops the documents for which wanted is false.
  keep(wanted) {
    for (const [name, { kind }] of this.#documents) {
      if (!wanted(name, kind)) this.#documents.delete(name);
    }
    if (!this.has(this.current)) this.current = undefined;
    if (this.#documents.size === 0) {
      this.view.setState(cm.EditorState.create({ extensions: readOnly }));
      this.#tabs.replaceChildren();
    }
  }

  show(name = this.current ?? this.#documents.keys().next().value) {
    if (name !== this.current) {
      if (this.current) Object.assign(this.#documents.get(this.current), { state: this.view.state, scroll: this.view.scrollSnapshot() });
      const { state, scroll } = this.#documents.get(name);
      this.current = name;
      this.view.setState(state);
      this.view.dispatch({ effects: scroll ?? cm.EditorView.scrollIntoView(0) });
    }
    this.#tabs.replaceChildren(...[...this.#documents].map(([tab, { kind, fresh }]) => {
      const title = kind === "bundled" ? `${tab}: part of a bundled library, and read-only` : tab;
      const className = `${kind} ${fresh ? "fresh" : ""}`;
      return h("button", { role: "tab", className, title, ariaSelected: tab === name, onclick: () => this.show(tab) }, tab.split("/").pop());
    }));
    this.#tabs.querySelector("[aria-selected=true]").scrollIntoView({ inline: "nearest", block: "nearest" });
  }

  // reveal marks a line and scrolls to it.
  reveal(name, line, column, { moveCursor = true, y = "center" } = {}) {
    this.show(name);
    const { from } = this.#range(name, line, column);
    const effects = [target.set.of([line]), cm.EditorView.scrollIntoView(this.view.state.doc.lineAt(from).from, { y })];
    this.view.dispatch({ effects, selection: moveCursor ? { anchor: from } : undefined });
    cm.forceParsing(this.view, this.view.state.doc.length); // or the colours would come late
  }

  unmark() {
    for (const name of this.#documents.keys()) this.#update(name, { effects: target.set.of([]) });
  }

  // replace gives a document new text, and marks the lines that it did not have before.
  replace(name, text, ownLines) {
    const before = this.#state(name).doc.toString();
    const effects = [own.set.of(ownLines)];
    let changes;
    if ((this.#documents.get(name).fresh = before !== text)) {
      changes = difference(before, text);
      effects.push(changed.set.of(newLines(before, text)), cm.EditorView.scrollIntoView(text.lastIndexOf("\n", changes.from - 1) + 1, { yMargin: 80 }));
    } else {
      effects.push(changed.set.of([]));
    }
    this.#update(name, { changes, effects });
  }

  // diagnose underlines problems, each of which is {at: {file, line, column}, severity, message}.
  diagnose(problems) {
    for (const name of this.#documents.keys()) {
      const found = problems.filter((p) => p.at.file === name)
        .map(({ at, severity, message }) => ({ ...this.#range(name, at.line, at.column), severity, message }));
      this.#update(name, cm.setDiagnostics(this.#state(name), found));
    }
  }

  #state(name) {
    return name === this.current ? this.view.state : this.#documents.get(name).state;
  }

  #update(name, change) {
    if (name === this.current) this.view.dispatch(change);
    else this.#documents.get(name).state = this.#state(name).update(change).state;
  }

  // #range gives the word at a column or, with no column, the line's text.
  #range(name, number, column) {
    const { doc } = this.#state(name);
    const line = doc.line(Math.min(number, doc.lines));
    const start = column ? Math.min(column - 1, line.length) : line.text.search(/\S|$/);
    const length = column ? line.text.slice(start).match(/^[\w-]+|^.?/)[0].length : line.length - start;
    return { from: line.from + start, to: line.from + start + length };
  }
}

// difference is the one change that turns before into after. It keeps the scroll position, as a new document would not.
function difference(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0, tail = 0;
  while (head < shorter && before[head] === after[head]) head++;
  while (tail < shorter - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { from: head, to: before.length - tail, insert: after.slice(head, after.length - tail) };
}

function newLines(before, after) {
  const left = new Map();
  for (const line of before.split("\n")) left.set(line, (left.get(line) ?? 0) + 1);
  return after.split("\n").flatMap((line, i) => {
    const count = left.get(line) ?? 0;
    left.set(line, count - 1);
    return count > 0 || line.trim() === "" ? [] : [i + 1];
  });
}
