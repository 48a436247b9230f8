import type { Link } from "../design/design";
import type { NodeStatus } from "../graph/NodeCard";
import { counted } from "../ui/figures";
import { isError } from "../ui/Problems";
import { useFindings } from "./findings";
import { stepsOf } from "./preview/steps";

/** What the graph shows of a draft: its problems, and the way that the samples take. */
export function useDraftStatus() {
  const { problems, preview } = useFindings();
  const statusOf = (id: string): NodeStatus => {
    const own = problems.filter((problem) => problem.node === id);
    const errors = own.filter(isError).length;
    const steps = stepsOf(preview, id);
    const branches = new Map<string, number>();
    for (const { branch } of steps) if (branch) branches.set(branch, (branches.get(branch) ?? 0) + 1);
    const failed = steps.filter((step) => step.error).length;
    const samples = `${counted(steps.length, "sample")}${failed > 0 ? `, ${failed} failed` : ""}`;
    return {
      severity: errors > 0 ? "error" : own.length + failed > 0 ? "warning" : undefined,
      figure: errors > 0 ? counted(errors, "problem") : preview && samples,
      branches: preview && branches,
    };
  };
  const carries = ({ source, branch }: Link) =>
    stepsOf(preview, source).some((step) => step.output && (!branch || step.branch === branch));
  return { statusOf, carries };
}
