// What Recovery acts on, and the words for it.

import type { Status } from "../api/types";

/** An empty name stands for all. */
export interface Scope {
  source: string;
  sink: string;
  table: string;
}

const named = (kind: string, name: string): string => (name ? `${kind} ${name}` : `every ${kind}`);

export const describeTables = ({ source, table }: Scope): string =>
  `${named("table", table)} of ${named("source", source)}`;
export const describeScope = (scope: Scope): string =>
  `${describeTables(scope)} in ${named("sink", scope.sink)}`;
export const describeSinks = ({ source, sink }: Scope): string =>
  `${named("sink", sink)}, for ${named("source", source)}`;

export interface Choices {
  scope: Scope;
  sources: string[];
  sinks: string[];
  tables: string[];
}

const unique = (names: string[]): string[] => [...new Set(names)];
const onlyOf = (names: string[]): string => (names.length === 1 ? (names[0] ?? "") : "");

/** A name in the address is never replaced by another. Where it has none, an only source or sink is meant. */
export function choicesOf(status: Status, address: Scope): Choices {
  const sources = status.sources.map((each) => each.source);
  const source = address.source || onlyOf(sources);
  const isOfSource = (part: { source: string }): boolean => !source || part.source === source;
  const sinks = unique(status.sinks.filter(isOfSource).map((each) => each.sink));
  const tables = unique(status.tables.filter(isOfSource).map((each) => each.table));
  return {
    scope: { source, sink: address.sink || onlyOf(sinks), table: address.table },
    sources,
    sinks,
    tables,
  };
}

/** The first name of the scope that the daemon does not have there. */
export function unknownOf({ scope, sources, sinks, tables }: Choices): string | undefined {
  if (scope.source && !sources.includes(scope.source)) return `There is no source ${scope.source}.`;
  const where = scope.source ? ` for source ${scope.source}` : "";
  if (scope.sink && !sinks.includes(scope.sink)) return `There is no sink ${scope.sink}${where}.`;
  if (scope.table && !tables.includes(scope.table)) return `There is no table ${scope.table}${where}.`;
  return undefined;
}
