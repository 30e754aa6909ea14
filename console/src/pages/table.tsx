import type { JSX } from "preact";

import { withQuery } from "../api/client";
import { useAction, useAnswer } from "../api/hooks";
import { LABELS, type TablePast, type TableStatus } from "../api/types";
import { count, duration, moment, rate } from "../format";
import { useLive } from "../live";
import { Act, Outcome } from "../parts/actions";
import { Badge, Card, Figures, Heading, Note } from "../parts/basics";
import { ActivityChart } from "../parts/chart";
import { recoveryLink } from "../places";
import { EventsCard } from "./events";
import { stopsOf } from "./stops";

function Scan({ scan }: { scan: NonNullable<TableStatus["scan"]> }): JSX.Element {
  const total = (scan.estimated_rows ?? 0) > scan.rows ? scan.estimated_rows : null;
  return (
    <Card title="Scan">
      <progress aria-label="Scan" value={total ? scan.rows / total : undefined} />
      <Note>{`${count(scan.rows)}${total ? ` of about ${count(total)}` : ""} rows have been read.`}</Note>
    </Card>
  );
}

function Schemas({ schemas }: Pick<TablePast, "schemas">): JSX.Element {
  const versions = schemas.map(({ columns, key, change }, at) => (
    <details key={at} open={at === schemas.length - 1}>
      <summary>
        <b>Version {at + 1}</b> {change ?? "as it was first seen"}
      </summary>
      <ul class="columns">
        {columns.map(({ name, type }) => (
          <li key={name}>
            <span class="value">{name}</span> <span class="quiet">{type.toLowerCase()}</span>
            {key.includes(name) && <b> key</b>}
          </li>
        ))}
      </ul>
    </details>
  ));
  return <Card title="Schema history">{versions.toReversed()}</Card>;
}

function Known({ table, rowKey }: { table: TableStatus; rowKey: string }): JSX.Element {
  const { status, rateOf, isOperator } = useLive();
  const scope = { source: table.source, table: table.table };
  const past = useAnswer<TablePast>(withQuery("table", scope)).data;
  const action = useAction();
  const stops = stopsOf(status, table);
  const isPaused = table.state === "paused";
  const act = (verb: string) => () => action.run(verb, scope);
  const gravest = stops.find(({ tone }) => tone === "bad") ?? stops[0];
  return (
    <>
      <Heading title={table.table}>
        {gravest && table.state === "running" ? (
          <Badge state={gravest.badge} tone={gravest.tone} />
        ) : (
          <Badge state={table.state} />
        )}
        <span class="quiet">{`${table.source} → ${table.sinks.join(", ") || "no sink"}, by ${table.capture}`}</span>
        <div class="row">
          <Act
            label={isPaused ? "Resume" : "Pause"}
            action={action}
            act={act(isPaused ? "resume" : "pause")}
          />
          {!isPaused && stops.some(({ isOwnPause }) => isOwnPause) && (
            <Act label="Resume" action={action} act={act("resume")} />
          )}
          <a class="button" href={recoveryLink(scope)}>
            Replay or verify
          </a>
        </div>
      </Heading>
      <Outcome action={action} />
      {stops.map(({ sink, tone, why, link }) => (
        <p key={sink + why} class={`message ${tone}`}>
          <a href={link}>{`Sink ${sink}`}</a> {why}
        </p>
      ))}
      {table.last_error && (
        <p class={`message ${table.state === "error" ? "bad" : "idle"}`}>
          {`${table.state === "error" ? "Failing since" : "Last failed at"} ${moment(table.last_error_time ?? 0)}: ${table.last_error}`}
        </p>
      )}
      <Figures
        figures={{
          Changes: rate(rateOf(table)),
          Lag: duration(Math.max(table.lag_seconds, ...stops.map(({ lag }) => lag))),
          Rows: count(table.rows),
          ...Object.fromEntries(LABELS.map((label) => [label, count(table[label])])),
        }}
      />
      {table.scan && <Scan scan={table.scan} />}
      {past ? (
        <>
          <Card title="Rows a second">
            <ActivityChart samples={past.activity} />
          </Card>
          {isOperator ? (
            <EventsCard
              key={rowKey}
              table={table}
              keyColumns={past.schemas.at(-1)?.key ?? []}
              rowKey={rowKey}
            />
          ) : (
            <Card title="Recent events">
              <Note>The values of rows need an operator's token.</Note>
            </Card>
          )}
          <Schemas schemas={past.schemas} />
        </>
      ) : (
        table.rows === 0 && <Note>Nothing of it has been captured yet.</Note>
      )}
    </>
  );
}

export function TablePage({
  source,
  name,
  rowKey,
}: {
  source: string;
  name: string;
  rowKey: string;
}): JSX.Element {
  const table = useLive().status.tables.find((each) => each.source === source && each.table === name);
  if (table) return <Known table={table} rowKey={rowKey} />;
  return (
    <>
      <Heading title={name} />
      <Note>The daemon captures no such table.</Note>
    </>
  );
}
