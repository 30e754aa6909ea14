import type { JSX } from "preact";

import { type Action, useAction, useAnswer } from "../api/hooks";
import type { Quarantined, Row } from "../api/types";
import { count, rowText, sum, valueText } from "../format";
import { tableId, useLive } from "../live";
import { Act, Outcome } from "../parts/actions";
import { Card, Figures, Heading, Note, Refused } from "../parts/basics";
import { Grid } from "../parts/grid";
import { tableLink } from "../places";

const RETURNS =
  "A row that a rule holds is listed again only if it changes, and is loaded if it ever passes the rules.";

function Rules(): JSX.Element {
  const rules = useLive()
    .status.tables.flatMap((table) =>
      Object.entries(table.rule_failures).map(([rule, failures]) => ({ table, rule, failures })),
    )
    .toSorted((one, other) => other.failures - one.failures);
  if (rules.length === 0) return <Note>No row has broken a rule.</Note>;
  return (
    <Grid
      items={rules}
      idOf={({ table, rule }) => `${tableId(table)} ${rule}`}
      columns={[
        { title: "rule", cell: ({ rule }) => rule },
        { title: "table", cell: ({ table }) => <a href={tableLink(table)}>{table.table}</a> },
        { title: "source", cell: ({ table }) => table.source },
        { title: "times broken", cell: ({ failures }) => count(failures), isNumber: true },
      ]}
    />
  );
}

/** A row without a key cannot be named, and goes only with all others. */
function RowActions({ row, action }: { row: Quarantined; action: Action }): JSX.Element | null {
  if (!row.table || !row.key) return null;
  const key = { source: row.source, table: row.table, key: JSON.stringify(row.key) };
  // One key may have several rejected versions in each sink, and a held one besides.
  const scope = row.sink ? { ...key, sink: row.sink, seq: row.seq } : { ...key, held: true };
  const what = `${rowText(row.key as Row)} in table ${row.table} of source ${row.source}`;
  const asks = row.sink
    ? `Give up event ${count(row.seq ?? 0)}, a version of ${what}? Sink ${row.sink} stays without this one version.`
    : `Give up the held version of ${what}? That goes for every sink. ${RETURNS}`;
  return (
    <div class="row unbroken">
      <Act label="Retry" action={action} act={() => action.run("quarantine/retry", scope)} />
      <Act label="Drop" action={action} asks={asks} act={() => action.run("quarantine/drop", scope)} />
    </div>
  );
}

function Rows({ total, action }: { total: number; action: Action }): JSX.Element {
  const { data: rows = [], refusal } = useAnswer<Quarantined[]>("quarantine", 5);
  const contents = (row: Quarantined): string =>
    row.table ? rowText(row.after ?? row.before ?? null) : valueText(row.value);
  return (
    <>
      <Refused refusal={refusal} />
      <Grid
        items={rows}
        idOf={(row) => JSON.stringify(row)}
        perPage={20}
        columns={[
          { title: "table", cell: (row) => row.table ?? row.position },
          { title: "held by", cell: (row) => (row.sink ? `sink ${row.sink}` : "a rule") },
          { title: "why", cell: (row) => <span class="prose">{row.error}</span> },
          { title: "row", cell: (row) => <span class="value prose">{contents(row)}</span> },
          { title: "action", cell: (row) => <RowActions row={row} action={action} /> },
        ]}
      />
      {rows.length > 0 && total > rows.length && (
        <Note>{`These are the first ${count(rows.length)} of ${count(total)}.`}</Note>
      )}
    </>
  );
}

export function QualityPage(): JSX.Element {
  const { status, isOperator } = useLive();
  const action = useAction();
  const held = sum(status.tables.map((each) => each.quarantined));
  const rejected = sum(status.sinks.map((each) => each.quarantined));
  const total = held + rejected;
  const asks = `Give up every row of every source that is in quarantine when you agree? The targets stay without these versions of them, and get the versions that only wait behind them. ${RETURNS}`;
  const tools = total > 0 && (
    <>
      <Act label="Retry all" action={action} act={() => action.run("quarantine/retry", {})} />
      <Act label="Drop all" action={action} asks={asks} act={() => action.run("quarantine/drop", {})} />
    </>
  );
  return (
    <>
      <Heading title="Quality" />
      <Figures
        figures={{
          "Rules broken": count(sum(status.tables.flatMap((each) => Object.values(each.rule_failures)))),
          "Held by rules": count(held),
          "Rejected by targets": count(rejected),
        }}
      />
      <Card title="Rules">
        <Rules />
      </Card>
      <Card title="Quarantine" tools={tools}>
        <Outcome action={action} takesFocus />
        {total === 0 && <Note>No row is in quarantine.</Note>}
        {total > 0 &&
          (isOperator ? (
            <Rows total={total} action={action} />
          ) : (
            <Note>The values of rows need an operator's token.</Note>
          ))}
      </Card>
    </>
  );
}
