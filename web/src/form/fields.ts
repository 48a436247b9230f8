import { asObject, asText, asTexts, type Json, type JsonObject, withMember } from "../json/value";

/** One property of a declaration's JSON Schema, as a form needs it. */
export interface Field {
  name: string;
  title: string;
  description: string;
  required: boolean;
  /** The schema's x-editor, or else its type. */
  editor: string;
  choices: string[];
  preset: string;
  /** The default, in words when it depends on something else. */
  placeholder: string;
  /** The field applies only while these others have these values. */
  when: [name: string, value: string][];
}

export function fieldsOf(schema: Json | undefined): Field[] {
  const required = asTexts(asObject(schema).get("required"));
  return [...asObject(asObject(schema).get("properties"))].map(([name, declared]) => {
    const property = asObject(declared);
    const text = (keyword: string) => asText(property.get(keyword));
    return {
      name,
      title: text("title") || name,
      description: text("description"),
      required: required.includes(name),
      editor: text("x-editor") || text("type"),
      choices: asTexts(property.get("enum")),
      preset: text("default"),
      placeholder: text("x-default-text") || text("default"),
      when: [...asObject(property.get("x-when"))].map(([other, value]) => [other, asText(value)]),
    };
  });
}

export function applies(field: Field, fields: readonly Field[], values: JsonObject): boolean {
  return field.when.every(([name, wanted]) => {
    const chosen = asText(values.get(name)).toLowerCase() || fields.find((other) => other.name === name)?.preset;
    return chosen === wanted;
  });
}

/** Sets a field, and clears those that its new value makes pointless, since the check would refuse them. */
export function withField(values: JsonObject, fields: readonly Field[], name: string, value: Json | undefined) {
  const changed = withMember(values, name, value);
  return fields
    .filter((field) => applies(field, fields, values) && !applies(field, fields, changed))
    .reduce((kept, field) => withMember(kept, field.name, undefined), changed);
}
