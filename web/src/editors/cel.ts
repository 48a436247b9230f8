import { autocompletion, type Completion, type CompletionContext } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { isIdentifier, membersAfter, type Scope } from "./fieldNames";

const variables = ["value", "key", "headers", "timestamp", "topic", "partition", "offset"];
const functions = ["has", "size", "string", "int", "double"];
const methods = ["contains", "startsWith", "endsWith", "matches", "lowerAscii", "upperAscii", "trim", "split", "size"];

const language = StreamLanguage.define({
  token(stream) {
    if (stream.match(/^("(\\.|[^"\\])*"?|'(\\.|[^'\\])*'?)/)) return "string";
    if (stream.match(/^\/\/.*/)) return "comment";
    if (stream.match(/^(\d[\w.]*|(true|false|null)\b)/)) return "number";
    if (stream.match(/^\.\??\w+/)) return null;
    if (!stream.match(/^\w+/)) stream.next();
    return [...variables, "answer", "in"].includes(stream.current()) ? "keyword" : null;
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
  const before = context.state.sliceDoc(Math.max(0, context.pos - 300), context.pos);
  const inText = template ? !/\{[^}]*$/.test(before) : /["']/.test(before.replace(/"[^"]*"|'[^']*'/g, ""));
  if (inText) return null;
  const found = membersAfter(before, scope);
  if (found) {
    const options =
      found.members.size > 0 ? [...found.members].map(memberCompletion) : methods.map((label) => ({ label }));
    return { from: context.pos - found.typed.length, options, validFor: /^\w*$/ };
  }
  const word = context.matchBefore(/[\w.]*/);
  if (!word || word.text.includes(".") || (word.text === "" && !context.explicit)) return null;
  const names = new Set([...Object.keys(scope), ...variables, ...functions]);
  return { from: word.from, options: [...names].map((label) => ({ label })), validFor: /^\w*$/ };
}

/** CEL, or with `template` a path with CEL in braces, completed from whatever the samples are at the time. */
export function cel(scope: () => Scope, template: boolean): Extension {
  const completions = autocompletion({ icons: false, override: [(context) => complete(context, scope(), template)] });
  return template ? completions : [language, completions];
}
