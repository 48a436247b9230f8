import "./editors.css";
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { Annotation, Compartment, type Extension, type Text } from "@codemirror/state";
import { EditorView, keymap, placeholder as showPlaceholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef, useState } from "react";

/** A fault in the text. Without a place it covers all of it. */
export interface Mark {
  severity: "error" | "warning";
  message: string;
  line?: number;
  column?: number;
  /** The faulty words, when they are known and their place is not. */
  words?: string;
}

interface Props {
  label: string;
  value: string;
  onChange?: (text: string) => void;
  /** The language and completions; keep its identity between renders. */
  extension: Extension;
  placeholder?: string;
  marks?: readonly Mark[];
  height?: string;
}

const colors = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--syntax-name)", fontWeight: 500 },
  { tag: [tags.string, tags.content], color: "var(--syntax-string)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--syntax-literal)" },
  { tag: tags.keyword, color: "var(--syntax-keyword)" },
  { tag: tags.comment, color: "var(--mantine-color-dimmed)" },
]);

const basics = [
  history(),
  closeBrackets(),
  bracketMatching(),
  syntaxHighlighting(colors),
  EditorView.lineWrapping,
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
];

const settings = new Compartment();
const fromOutside = Annotation.define<boolean>();

function diagnosticOf(doc: Text, { severity, message, line, column = 1, words }: Mark): Diagnostic {
  const found = words ? doc.toString().indexOf(words) : -1;
  if (words && found >= 0) return { severity, message, from: found, to: found + words.length };
  if (!line) return { severity, message, from: 0, to: doc.length };
  const row = doc.line(Math.min(line, doc.lines));
  const from = Math.max(row.from, Math.min(row.from + column - 1, row.to - 1));
  const word = /^\w+/.exec(doc.sliceString(from, row.to))?.[0];
  return { severity, message, from, to: Math.min(row.to, from + (word?.length ?? 1)) };
}

export function CodeEditor({ label, value, onChange, extension, placeholder = "", marks = [], height }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<EditorView>();
  const changed = useEffectEvent((text: string) => onChange?.(text));
  const currentText = useEffectEvent(() => value);
  const editable = onChange !== undefined;

  useEffect(() => {
    const listener = EditorView.updateListener.of((update) => {
      const typed = update.docChanged && !update.transactions.some((change) => change.annotation(fromOutside));
      if (typed) changed(update.state.doc.toString());
    });
    const created = new EditorView({
      parent: parent.current ?? undefined,
      doc: currentText(),
      extensions: [basics, settings.of([]), listener],
    });
    setView(created);
    return () => created.destroy();
  }, []);

  useEffect(() => {
    const attributes = EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" });
    const effects = settings.reconfigure([
      extension,
      attributes,
      showPlaceholder(placeholder),
      EditorView.editable.of(editable),
    ]);
    view?.dispatch({ effects });
  }, [view, extension, label, placeholder, editable]);

  useEffect(() => {
    if (!view || view.state.doc.toString() === value) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: value },
      annotations: fromOutside.of(true),
    });
  }, [view, value]);

  const marksText = JSON.stringify(marks);
  useEffect(() => {
    const diagnostics = (doc: Text) => (JSON.parse(marksText) as Mark[]).map((mark) => diagnosticOf(doc, mark));
    view?.dispatch(setDiagnostics(view.state, diagnostics(view.state.doc)));
  }, [view, marksText]);

  return (
    <div
      ref={parent}
      className="code-editor"
      data-invalid={marks.some((mark) => mark.severity === "error") || undefined}
      style={{ "--editor-height": height } as object}
    />
  );
}
