// Colours for template tags and for haproxy.cfg. They only look at words: the server is the judge.
import { Decoration, MatchDecorator, Prec, StreamLanguage, ViewPlugin } from "./codemirror/codemirror.js";

function marking(regexp, decorate) {
  const matcher = new MatchDecorator({ regexp, decorate });
  return ViewPlugin.define(
    (view) => ({
      marks: matcher.createDeco(view),
      update(update) {
        this.marks = matcher.updateDeco(update, this.marks);
      },
    }),
    { decorations: (plugin) => plugin.marks },
  );
}

const mark = (name) => Decoration.mark({ class: name });
const inTag = /("(?:[^"\\]|\\.)*"|`[^`]*`)|(?<!\.)\b(?:and|case|else|end|for|func|if|import|in|inherit_context|macro|not|or|range|render|render_glob|return|show|switch|var)\b/g;

export const templateTags = Prec.highest(
  marking(/\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|\{%%|%%\}/g, (add, from, to, [tag]) => {
    if (tag[1] === "#") return add(from, to, mark("tok-comment"));
    add(from, to, mark(tag[1] === "{" ? "tag-print" : "tag-code"));
    for (const word of tag.matchAll(inTag)) {
      add(from + word.index, from + word.index + word[0].length, mark(word[1] ? "tag-string" : "tag-keyword"));
    }
  }),
);

const section = /^(global|defaults|frontend|backend|listen|peers|resolvers|userlist|cache|ring|http-errors|crt-store)\b/;

export const haproxy = StreamLanguage.define({
  startState: () => ({ words: 0, heading: false }),
  token(stream, state) {
    if (stream.sol()) state.words = 0;
    if (stream.eatSpace()) return null;
    if (stream.match(/^#.*/)) return "comment";
    const first = state.words++ === 0;
    if (first && (state.heading = Boolean(stream.match(section)))) return "heading";
    if (stream.match(/^"(\\.|[^"])*"|^'[^']*'/)) return "string";
    const [word] = stream.match(/^\S+/);
    if (first) return "propertyName";
    if (/^(if|unless|from|\|\|)$/.test(word)) return "keyword";
    if (state.heading) return "typeName";
    return /^[\d.:/]*\d(ms|[smhdk])?$/.test(word) ? "number" : null;
  },
});
