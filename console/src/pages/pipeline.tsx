import type { JSX } from "preact";

import type { Condition, SinkStatus, TableStatus } from "../api/types";
import { duration, plural, rate, sum } from "../format";
import { type Live, tableId, useLive } from "../live";
import { type Tone, toneOf } from "../parts/basics";
import { Graph, type GraphEdge, type GraphNode } from "../parts/graph";
import { recoveryLink, tableLink } from "../places";

const MOST_TABLES = 6;
const GRAVITY: Tone[] = ["bad", "warn", "busy", "idle", "good"];

const gravity = ({ state }: Condition): number => GRAVITY.indexOf(toneOf(state));
const worstFirst = <Part extends Condition>(parts: Part[]): Part[] =>
  parts.toSorted((one, other) => gravity(one) - gravity(other));

function summary(parts: Condition[], perSecond: number): Pick<GraphNode, "state" | "tone" | "detail"> {
  const state = worstFirst(parts)[0]?.state ?? "stopped";
  const lag = parts.reduce((most, each) => Math.max(most, each.lag_seconds), 0);
  const isPartly = state === "paused" && parts.some((each) => each.state !== state);
  return {
    state: isPartly ? "partly paused" : state,
    tone: toneOf(state),
    detail: `${rate(perSecond)} · lag ${duration(lag)}`,
  };
}

/** Each table has a box while they are few. Otherwise the worst have, and the rest share one. */
function boxesOf(tables: TableStatus[], room: number): TableStatus[][] {
  if (tables.length <= room) return tables.map((each) => [each]);
  const sorted = worstFirst(tables);
  return [...sorted.slice(0, room - 1).map((each) => [each]), sorted.slice(room - 1)];
}

function pictureOf({ status, rateOf }: Live): { nodes: GraphNode[]; edges: GraphEdge[] } {
  const nodes: GraphNode[] = [];
  const edges: GraphEdge[] = [];
  const total = (parts: (TableStatus | SinkStatus)[]): number => sum(parts.map(rateOf));
  const join = (from: string, to: string, flows: boolean): number =>
    edges.push({ from, to, look: flows ? "flowing" : undefined });
  const room = Math.max(1, Math.floor(MOST_TABLES / status.sources.length));
  for (const source of status.sources) {
    const name = source.source;
    const tables = status.tables.filter((each) => each.source === name);
    const sinks = status.sinks.filter((each) => each.source === name);
    nodes.push({
      id: name,
      title: name,
      kind: "source",
      link: recoveryLink({ source: name }),
      ...summary([source], total(tables)),
    });
    if (tables.length === 0) sinks.forEach((sink) => join(name, `sink ${sink.sink}`, rateOf(sink) > 0));
    for (const box of boxesOf(tables, room)) {
      const only = box.length === 1 ? box[0] : undefined;
      const id = only ? tableId(only) : `rest ${name}`;
      const title = only?.table ?? plural(box.length, room > 1 ? "more table" : "table");
      nodes.push({
        id,
        title,
        kind: only?.capture ?? "",
        link: only && tableLink(only),
        ...summary(box, total(box)),
      });
      join(name, id, total(box) > 0);
      for (const sink of sinks.filter((each) => box.some((table) => table.sinks.includes(each.sink))))
        join(id, `sink ${sink.sink}`, total(box) > 0 && rateOf(sink) > 0);
    }
  }
  for (const name of new Set(status.sinks.map(({ sink }) => sink))) {
    const routes = status.sinks
      .filter(({ sink }) => sink === name)
      .map((each): SinkStatus =>
        each.held.some(({ state }) => state === "error") ? { ...each, state: "error" } : each,
      );
    // The box stands for the sink with all of its sources, and so does its link.
    const link = recoveryLink({ source: routes.length === 1 ? routes[0]?.source : "", sink: name });
    nodes.push({ id: `sink ${name}`, title: name, kind: "sink", link, ...summary(routes, total(routes)) });
  }
  return { nodes, edges };
}

export function Pipeline(): JSX.Element {
  return <Graph name="Sources, tables and sinks" isWide {...pictureOf(useLive())} />;
}
