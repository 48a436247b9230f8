import { autocompletion, type Completion, type CompletionContext } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { isIdentifier, membersAfter, type Scope } from "./fieldNames";
import declared from "./functions.json";

const variables = ["value", "key", "headers", "timestamp", "topic", "partition", "offset", "type_name"];
const described = declared.map(({ name, usage, summary, method }) => ({
  method,
  option: { label: name, detail: usage.slice(usage.indexOf("(")), info: summary },
}));
const functions = described.filter(({ method }) => !method).map(({ option }) => option);
const methods = described.filter(({ method }) => method).map(({ option }) => option);
const namespaces = new Set(functions.flatMap(({ label }) => label.split(".").slice(0, -1)));

const language = StreamLanguage.define({
  token(stream) {
    if (stream.match(/^("(\\.|[^"\\])*"?|'(\\.|[^'\\])*'?)/)) return "string";
    if (stream.match(/^\/\/.*/)) return "comment";
    if (stream.match(/^(\d[\w.]*|(true|false|null)\b)/)) return "number";
    if (stream.match(/^\.\??\w+/)) return null;
    if (!stream.match(/^\w+/)) stream.next();
    return [...variables, "answer", "item", "requests", "in"].includes(stream.current()) ? "keyword" : null;
  },
});

/** A name that cannot follow a dot goes in brackets, in the dot's place. */
function memberCompletion([name, detail]: [string, string]): Completion {
  if (isIdentifier(name)) return { label: name, detail };
  return {
    label: name,
    detail,
    apply: (view, _completion, from, to) => {
      const dot = view.state.sliceDoc(0, from).lastIndexOf(".");
      const insert = `[${JSON.stringify(name)}]`;
      view.dispatch({ changes: { from: dot, to, insert }, selection: { anchor: dot + insert.length } });
    },
  };
}

function complete(context: CompletionContext, scope: Scope, template: boolean) {
  // CodeMirror asks after a delay, so the focus may be gone. Nothing would close a list that opened then.
  if (!context.view?.hasFocus) return null;
  const before = context.state.sliceDoc(Math.max(0, context.pos - 300), context.pos);
  const inText = template ? !/\{[^}]*$/.test(before) : /["']/.test(before.replace(/"[^"]*"|'[^']*'/g, ""));
  if (inText) return null;
  const word = context.matchBefore(/(\.\?|[\w.])*/);
  if (!word || (word.text === "" && !context.explicit)) return null;
  const [first = "", ...rest] = word.text.split(/\.\??/);
  if (rest.length === 0 || (rest.length === 1 && namespaces.has(first))) {
    const names = [...new Set([...Object.keys(scope), ...variables])].map((label) => ({ label }));
    return { from: word.from, options: [...names, ...functions], validFor: /^\w*$/ };
  }
  if (/^\d/.test(first)) return null;
  const members = [...(membersAfter(before, scope)?.members ?? [])].map(memberCompletion);
  const typed = rest.at(-1) ?? "";
  return { from: context.pos - typed.length, options: members.length > 0 ? members : methods, validFor: /^\w*$/ };
}

/** CEL, or with `template` a path with CEL in braces, completed from whatever the samples are at the time. */
export function cel(scope: () => Scope, template: boolean): Extension {
  const completions = autocompletion({ icons: false, override: [(context) => complete(context, scope(), template)] });
  return template ? completions : [language, completions];
}
