import type { components } from "./openapi";

type Schemas = components["schemas"];

export type ConsoleInfo = Schemas["ConsoleInfo"];
export type Converted = Schemas["Converted"];
export type DesignSchemas = Schemas["Schemas"];
export type Evaluation = Schemas["Evaluation"];
export type NodeType = Schemas["NodeType"];
export type Point = Schemas["Point"];
export type Preview = Schemas["Preview"];
export type Problem = Schemas["Problem"];
export type Refusal = Schemas["Error"];
export type Report = Schemas["Report"];
export type Row = Schemas["Row"];
export type Sent = Schemas["Sent"];
export type Service = Schemas["Service"];
export type Step = Schemas["Step"];
export type Stream = Schemas["Stream"];
export type StreamNode = Schemas["StreamNode"];
export type StreamSummary = Schemas["StreamSummary"];
export type TestResult = Schemas["TestResult"];
export type Topic = Schemas["Topic"];
export type TopicRecord = Schemas["TopicRecord"];
