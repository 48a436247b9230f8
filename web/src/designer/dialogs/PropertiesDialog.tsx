import { Box, Button, Code, Group, SimpleGrid, Stack } from "@mantine/core";
import { useSchemas } from "../../api/queries";
import { setProperty } from "../../design/edits";
import { type Field, fieldsOf } from "../../form/fields";
import { Labelled } from "../../form/Labelled";
import { PlainControl } from "../../form/PlainControl";
import { exact } from "../../json/plain";
import { asObject, type Json, withMember } from "../../json/value";
import { Dialog } from "../../ui/Dialog";
import { Loaded } from "../../ui/Loaded";
import { Problems } from "../../ui/Problems";
import { useDraft } from "../draft";
import { useFindings, useFixes } from "../findings";

const streamFields = ["description", "on-error", "dead-letter-topic"];

export function PropertiesDialog({ onClose }: { onClose: () => void }) {
  const { design, edit } = useDraft();
  const problems = useFindings().problems.filter(
    ({ node, field = "" }) => !node && (streamFields.includes(field) || field.startsWith("properties")),
  );
  const control = (field: Field, value: Json | undefined, set: typeof setProperty) => (
    <PlainControl
      field={field}
      value={value}
      onChange={(to) => edit((before) => set(before, field.name, to), field.name)}
    />
  );
  return (
    <Dialog title="Stream properties" size={760} onClose={onClose}>
      <Stack>
        <Loaded query={useSchemas()} what="the properties">
          {(schemas) => (
            <SimpleGrid cols={2} verticalSpacing="sm">
              {fieldsOf(exact(schemas, "design"))
                .filter((field) => streamFields.includes(field.name))
                .map((field) => (
                  <Box key={field.name} style={{ gridColumn: field.name === "description" ? "1 / -1" : undefined }}>
                    <Labelled {...field}>{control(field, design.get(field.name), withMember)}</Labelled>
                  </Box>
                ))}
              <Box component="h3" className="caption" mt="xs" style={{ gridColumn: "1 / -1" }}>
                Throughput and delivery
              </Box>
              {fieldsOf(exact(schemas, "properties")).map((field) => (
                <Labelled
                  key={field.name}
                  {...field}
                  aside={
                    <Code fz={11} c="dimmed" bg="none" p={0}>
                      {field.name}
                    </Code>
                  }
                >
                  {control(field, asObject(design.get("properties")).get(field.name), setProperty)}
                </Labelled>
              ))}
            </SimpleGrid>
          )}
        </Loaded>
        <Problems problems={problems} {...useFixes()} />
        <Group justify="end">
          <Button onClick={onClose}>Done</Button>
        </Group>
      </Stack>
    </Dialog>
  );
}
