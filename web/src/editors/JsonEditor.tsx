import { json } from "@codemirror/lang-json";
import { Input } from "@mantine/core";
import { useState } from "react";
import { JsonSyntaxError, parse, pretty } from "../json/text";
import { isEqual, type Json } from "../json/value";
import { CodeEditor, type Mark } from "./CodeEditor";

interface Props {
  label: string;
  value: Json | undefined;
  /** Called with each text that is JSON, and with undefined for an empty one. */
  onChange: (value: Json | undefined) => void;
  onValidity?: (valid: boolean) => void;
  placeholder?: string;
  height?: string;
}

const language = json();

export function JsonEditor({ value, onChange, onValidity, ...editor }: Props) {
  // The text as typed stands for as long as the value is the one it gave.
  const [typed, setTyped] = useState<{ text: string; value: Json | undefined; fault?: Mark }>();
  const current = typed && isEqual(typed.value, value) ? typed : undefined;

  const type = (text: string) => {
    try {
      const parsed = text.trim() === "" ? undefined : parse(text);
      setTyped({ text, value: parsed });
      onChange(parsed);
      onValidity?.(true);
    } catch (error) {
      if (!(error instanceof JsonSyntaxError)) throw error;
      const { message, line, column } = error;
      setTyped({ text, value, fault: { severity: "error", message, line, column } });
      onValidity?.(false);
    }
  };

  return (
    <>
      <CodeEditor
        {...editor}
        extension={language}
        value={current?.text ?? (value === undefined ? "" : pretty(value))}
        onChange={type}
        marks={current?.fault && [current.fault]}
      />
      {current?.fault && <Input.Error mt={4}>{current.fault.message}</Input.Error>}
    </>
  );
}
