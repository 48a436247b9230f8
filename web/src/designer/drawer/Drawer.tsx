import { Group, Text } from "@mantine/core";
import { Trash2, X } from "lucide-react";
import { useNodeTypes } from "../../api/queries";
import { idOf, typeOf } from "../../design/design";
import { removeNode } from "../../design/edits";
import { fieldsOf } from "../../form/fields";
import { NodeIcon } from "../../graph/NodeIcon";
import { exact } from "../../json/plain";
import { IconButton } from "../../ui/IconButton";
import { useDraft } from "../draft";
import { NodeForm } from "./NodeForm";

export function Drawer() {
  const { node, opened, edit, open } = useDraft();
  const kinds = useNodeTypes().data;
  if (!node || !kinds) return null;
  const type = typeOf(node);
  const kind = kinds.find((each) => each.type === type);
  return (
    <aside className="drawer nokey" aria-label="Node settings">
      <Group component="header" gap="xs" wrap="nowrap" py={8}>
        <NodeIcon type={type} size={28} />
        <Text component="h2" fw={650} flex={1} truncate>
          {kind?.title ?? type}
        </Text>
        <Group gap={0}>
          <IconButton
            label="Delete node"
            icon={Trash2}
            onClick={() => edit((design) => removeNode(design, idOf(node)))}
          />
          <IconButton label="Close" icon={X} onClick={() => open(undefined)} />
        </Group>
      </Group>
      <NodeForm key={opened} node={node} fields={kind ? fieldsOf(exact(kind, "schema")) : []} />
    </aside>
  );
}
