import type { components } from "./schema";

type Schemas = components["schemas"];

export type Checkpoint = Schemas["Checkpoint"];
export type Condition = Schemas["Condition"];
export type Counts = Schemas["Counts"];
export type Done = Schemas["Done"];
export type Event = Schemas["Event"];
export type Events = Schemas["Events"];
export type Job = Schemas["Job"];
export type Plan = Schemas["Plan"];
export type PlanEntry = Schemas["PlanEntry"];
export type Quarantined = Schemas["Quarantined"];
export type Row = Schemas["Row"];
export type Run = Schemas["Run"];
export type RunAttempt = Schemas["RunAttempt"];
export type RunEntry = Schemas["RunEntry"];
export type RunStart = Schemas["RunStart"];
export type Session = Schemas["Session"];
export type SinkStatus = Schemas["SinkStatus"];
export type Status = Schemas["Status"];
export type Step = Schemas["Step"];
export type TableCounts = Schemas["TableCounts"];
export type TablePast = Schemas["TablePast"];
export type TableStatus = Schemas["TableStatus"];

export const LABELS = ["new", "changed", "deleted", "identical"] as const;
