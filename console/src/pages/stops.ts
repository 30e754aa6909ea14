// Why a table's changes do not reach its sinks. The table's own state tells only of its capture.

import type { SinkStatus, Status, TableStatus } from "../api/types";
import { plural } from "../format";
import type { Tone } from "../parts/basics";
import { recoveryLink } from "../places";

export interface Stop {
  sink: string;
  tone: Tone;
  badge: string;
  why: string;
  /** To where it can be ended. */
  link: string;
  lag: number;
  /** Whether the table is paused in that sink, as against the whole sink. */
  isOwnPause: boolean;
}

function stopOfSink({ source, sink, state, last_error, lag_seconds }: SinkStatus): Stop[] {
  const common = { sink, link: recoveryLink({ source, sink }), lag: lag_seconds, isOwnPause: false };
  if (state === "paused")
    return [{ ...common, tone: "warn", badge: "sink paused", why: "is paused, and loads nothing." }];
  if (state !== "error" && state !== "stopped") return [];
  const why = state === "error" ? `has stopped: ${last_error}` : "has stopped.";
  return [{ ...common, tone: "bad", badge: "sink stopped", why }];
}

function holdsOfTable({ source, sink, held, lag_seconds }: SinkStatus, table: string): Stop[] {
  return held
    .filter((each) => each.table === table)
    .map(({ state, error, waiting }) => ({
      sink,
      tone: state === "error" ? "bad" : "warn",
      badge: state === "catching_up" ? "catching up" : `${state} in a sink`,
      why: `holds it, with ${plural(waiting, "event")} waiting: ${error ?? state.replace("_", " ")}`,
      link: recoveryLink({ source, sink, table }),
      lag: waiting > 0 ? lag_seconds : 0,
      isOwnPause: state === "paused",
    }));
}

export function stopsOf(status: Status, table: TableStatus): Stop[] {
  return status.sinks
    .filter(({ source, sink }) => source === table.source && table.sinks.includes(sink))
    .flatMap((sink) => [...stopOfSink(sink), ...holdsOfTable(sink, table.table)]);
}
