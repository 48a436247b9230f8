import "./RecordList.css";
import { ChevronRight } from "lucide-react";
import { useState } from "react";
import { inline, stringify } from "../json/text";
import type { JsonObject } from "../json/value";
import { RecordView } from "./RecordView";

export interface Entry {
  /** Tells entries apart as the list moves; their place does if there is none. */
  id?: string;
  label: string;
  record: JsonObject;
  error?: string;
}

/** Records a line each, which open to show the whole. */
export function RecordList({ entries, onOpen }: { entries: readonly Entry[]; onOpen?: () => void }) {
  return (
    <div className="records">
      {entries.map((entry, place) => (
        <Line key={entry.id ?? place} entry={entry} onOpen={onOpen} />
      ))}
    </div>
  );
}

const longestLine = 2000;

function Line({ entry: { label, record, error }, onOpen }: { entry: Entry; onOpen?: () => void }) {
  const [open, setOpen] = useState(false);
  const key = record.get("key") ?? null;
  return (
    <details
      onToggle={({ currentTarget }) => {
        setOpen(currentTarget.open);
        if (currentTarget.open) onOpen?.();
      }}
    >
      <summary>
        <ChevronRight size={14} aria-hidden />
        <span className="records-label">{label}</span>
        {key !== null && <span className="records-key">{inline(key)}</span>}
        {error && <span className="records-error">{error}</span>}
        <span className="records-value">{stringify(record.get("value")).slice(0, longestLine)}</span>
      </summary>
      {open && <RecordView record={record} />}
    </details>
  );
}
