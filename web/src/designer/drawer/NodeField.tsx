import { Button, Select } from "@mantine/core";
import type { Problem } from "../../api/types";
import { type DesignNode, idOf, nodesOf, typeOf } from "../../design/design";
import { changeNode, setField } from "../../design/edits";
import { pathsIn } from "../../editors/fieldNames";
import { ExpressionControl } from "../../form/ExpressionControl";
import { type Field, withField } from "../../form/fields";
import { Labelled } from "../../form/Labelled";
import { PathsControl } from "../../form/PathsControl";
import { type ControlProps, inputProps, PlainControl } from "../../form/PlainControl";
import { asText, type Json } from "../../json/value";
import { isError } from "../../ui/Problems";
import { useDraft } from "../draft";
import { useFindings } from "../findings";
import { arrivalsAt, rowsOf, scopeOf } from "../preview/steps";
import { BranchesControl } from "./BranchesControl";
import { SamplesControl } from "./SamplesControl";
import { ServiceControl } from "./ServiceControl";
import { TopicControl } from "./TopicControl";

interface Props {
  node: DesignNode;
  field: Field;
  fields: Field[];
  problems: Problem[];
}

export function NodeField({ node, field, fields, problems }: Props) {
  const { edit } = useDraft();
  const id = idOf(node);
  const onChange = (value: Json | undefined) =>
    edit((design) => changeNode(design, id, (old) => withField(old, fields, field.name, value)), `${id}/${field.name}`);

  // A problem of one branch stands by that branch.
  const own = problems.filter((problem) => field.editor !== "branches" || problem.field === field.name);
  const fallback = node.get("fallback-answer");
  const isFallback = field.name === "fallback-answer";
  const tryFallback = isFallback && fallback !== undefined && (
    <Button
      variant="subtle"
      size="compact-xs"
      h={20}
      onClick={() => edit((design) => setField(design, id, "simulated-answer", fallback))}
    >
      Try as simulated answer
    </Button>
  );
  return (
    <Labelled {...field} required={field.required || isFallback} problems={own} aside={tryFallback}>
      <Control
        node={node}
        field={field}
        value={node.get(field.name)}
        onChange={onChange}
        invalid={problems.some(isError)}
      />
    </Labelled>
  );
}

export type NodeControlProps = ControlProps & { node: DesignNode };

function Control(props: NodeControlProps) {
  const { node, field, value, onChange } = props;
  const { design } = useDraft();
  const scope = scopeOf(arrivalsAt(useFindings().preview, node));
  switch (field.editor) {
    case "expression":
    case "condition":
    case "template": {
      const answer = [node.get("simulated-answer") ?? null];
      return (
        <ExpressionControl
          label={field.title}
          kind={field.editor}
          source={asText(value)}
          onChange={onChange}
          placeholder={field.placeholder}
          scope={field.name === "answer-mapping" ? { answer, ...scope } : scope}
        />
      );
    }
    case "path":
    case "paths": {
      const { value: values = [] } = field.name.startsWith("data-") ? scopeOf(rowsOf(design, node)) : scope;
      return <PathsControl {...props} known={pathsIn(values)} />;
    }
    case "table": {
      const tables = nodesOf(design).filter((other) => typeOf(other) === "table");
      return (
        <Select
          {...inputProps(props)}
          data={[...new Set(tables.map(idOf))]}
          value={asText(value) || null}
          nothingFoundMessage="Add a table node first"
          onChange={(id) => onChange(id ?? undefined)}
        />
      );
    }
    case "branches":
      return <BranchesControl node={node} scope={scope} />;
    case "samples":
      return <SamplesControl {...props} />;
    case "service":
      return <ServiceControl {...props} />;
    case "topic":
      return <TopicControl {...props} />;
    default:
      return <PlainControl {...props} />;
  }
}
