import { createContext, useContext } from "react";
import { createStore, type StoreApi, useStore } from "zustand";
import { type Design, findNode } from "../design/design";
import { type History, historyOf, record, redo, undo } from "../design/history";

/** The design being edited, and the stored copy that it started from. */
export interface Draft {
  history: History;
  saved: { design: Design; etag: string };
  selected?: string;
  step: "design" | "submit";
  /** Grows each time another node is opened; unlike its id, it stays the same through a rename. */
  opened: number;

  /** Edits in a row with one subject undo as one. */
  edit: (change: (design: Design) => Design, subject?: string) => void;
  undo: () => void;
  redo: () => void;
  /** Opens a node's drawer, or with undefined closes it. */
  open: (id: string | undefined) => void;
  /** Keeps the open drawer on a node whose id has changed. */
  follow: (id: string) => void;
  goTo: (step: Draft["step"]) => void;
  markSaved: (design: Design, etag: string) => void;
}

export function createDraft(design: Design, etag: string): StoreApi<Draft> {
  return createStore<Draft>((set) => ({
    history: historyOf(design),
    saved: { design, etag },
    step: "design",
    opened: 0,
    edit: (change, subject) => set(({ history }) => ({ history: record(history, change(history.present), subject) })),
    undo: () => set(({ history }) => ({ history: undo(history) })),
    redo: () => set(({ history }) => ({ history: redo(history) })),
    open: (id) =>
      set(({ selected, opened }) => ({ selected: id, step: "design", opened: opened + Number(id !== selected) })),
    follow: (selected) => set({ selected }),
    goTo: (step) => set({ step }),
    markSaved: (design, etag) => set({ saved: { design, etag } }),
  }));
}

export const DraftContext = createContext<StoreApi<Draft> | undefined>(undefined);

export function useDraft() {
  const store = useContext(DraftContext);
  if (!store) throw new Error("useDraft is for parts of the designer");
  const draft = useStore(store);
  const design = draft.history.present;
  return { ...draft, design, node: findNode(design, draft.selected) };
}
