import { isEqual } from "../json/value";
import type { Design } from "./design";

export interface History {
  past: readonly Design[];
  present: Design;
  future: readonly Design[];
  /** What the last edit touched. Edits in a row to one thing, such as keystrokes in a field, undo as one. */
  subject?: string;
}

const mostSteps = 200;

export const historyOf = (design: Design): History => ({ past: [], present: design, future: [] });

export function record(history: History, design: Design, subject?: string): History {
  if (isEqual(design, history.present)) return history;
  const continues = subject !== undefined && subject === history.subject;
  const past = continues ? history.past : [...history.past, history.present].slice(-mostSteps);
  return { past, present: design, future: [], subject };
}

export function undo(history: History): History {
  const present = history.past.at(-1);
  return present ? { past: history.past.slice(0, -1), present, future: [history.present, ...history.future] } : history;
}

export function redo(history: History): History {
  const [present, ...future] = history.future;
  return present ? { past: [...history.past, history.present], present, future } : history;
}
