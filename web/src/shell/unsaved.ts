import { useEffect } from "react";
import { create } from "zustand";

export const useUnsaved = create<{ path?: string }>(() => ({}));

export const releasePage = () => useUnsaved.setState({ path: undefined });

/** While there is unsaved work, leaving the page at this path asks first. */
export function useHoldPage(path: string, unsaved: boolean) {
  useEffect(() => {
    if (!unsaved) return;
    useUnsaved.setState({ path });
    return releasePage;
  }, [path, unsaved]);
}
