import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { useAction } from "../api/hooks";
import { count, duration } from "../format";
import { sinkId, useLive } from "../live";
import { Act, Outcome } from "../parts/actions";
import { Badge, Card, Choice, Heading, Note } from "../parts/basics";
import { Grid } from "../parts/grid";
import { recoveryLink } from "../places";
import { ReplayCard } from "./replay";
import { choicesOf, describeScope, describeSinks, describeTables, type Scope, unknownOf } from "./scope";

function VerifyCard({ scope }: { scope: Scope }): JSX.Element {
  const action = useAction();
  const asks = `Make ${describeScope(scope)} equal to its source? Rows that differ there are overwritten or deleted.`;
  return (
    <Card title="Verify and repair">
      <Note>
        Compares the targets with the source, row by row. New means missing in the target, and deleted means
        only there.
      </Note>
      <div class="row">
        <Act label="Verify" action={action} act={() => action.run("verify", { ...scope })} />
        <Act
          label="Repair"
          action={action}
          asks={asks}
          act={() => action.run("verify", { ...scope, repair: true })}
        />
      </div>
      <Outcome action={action} />
    </Card>
  );
}

function ResyncCard({ scope }: { scope: Scope }): JSX.Element {
  const { source, table } = scope;
  const action = useAction();
  const [allowsDeletes, setAllowsDeletes] = useState(false);
  const asks = `Read ${describeTables(scope)} again${allowsDeletes ? ", and delete however many rows are gone" : ""}? Every sink gets the differences, and other changes may wait until that ends.`;
  return (
    <Card title="Resync">
      <Note>Reads the source again, and sends only what differs from the last known rows to every sink.</Note>
      <div class="row">
        <Act
          label="Resync"
          action={action}
          asks={asks}
          act={() => action.run("resync", { source, table: table || "*", allow_deletes: allowsDeletes })}
        />
        <label>
          <input
            type="checkbox"
            checked={allowsDeletes}
            onChange={(event) => setAllowsDeletes(event.currentTarget.checked)}
          />{" "}
          Allow more deletes than max_deletes
        </label>
      </div>
      <Outcome action={action} />
    </Card>
  );
}

function PauseCard({ scope }: { scope: Scope }): JSX.Element {
  const action = useAction();
  const { status } = useLive();
  const sinks = status.sinks.filter(({ source }) => !scope.source || source === scope.source);
  const others = status.sinks.filter(
    ({ sink, source }) => sink === scope.sink && scope.source && source !== scope.source,
  );
  const what = scope.table ? describeScope(scope) : describeSinks(scope);
  const resume = (): unknown => action.run("resume", { ...scope, sinks_only: !scope.table });
  return (
    <Card title="Pause and resume">
      <Grid
        items={sinks}
        idOf={sinkId}
        columns={[
          { title: "sink", cell: (each) => each.sink },
          { title: "source", cell: (each) => each.source },
          { title: "state", cell: (each) => <Badge state={each.state} /> },
          {
            title: "holds",
            cell: (each) =>
              each.held.map(({ table, state }) => `${table} (${state.replace("_", " ")})`).join(", ") || "–",
          },
          { title: "loaded up to", cell: (each) => count(each.seq), isNumber: true },
          { title: "waiting", cell: (each) => count(each.waiting), isNumber: true },
          { title: "lag", cell: (each) => duration(each.lag_seconds), isNumber: true },
        ]}
      />
      <div class="row">
        <Act label="Pause" action={action} act={() => action.run("pause", { ...scope })} />
        <Act label="Resume" action={action} act={resume} />
        <span class="quiet">{`For ${what}. Nothing is lost meanwhile.`}</span>
      </div>
      {others.length > 0 && !scope.table && (
        <p class="quiet">
          {`This leaves out ${others.map(({ source }) => `source ${source}`).join(", ")}. `}
          <a href={recoveryLink({ sink: scope.sink })}>Choose the sink for every source</a>
        </p>
      )}
      <Outcome action={action} />
    </Card>
  );
}

function Cards({ scope }: { scope: Scope }): JSX.Element {
  return (
    <>
      <ReplayCard scope={scope} />
      <div class="halves">
        <VerifyCard scope={scope} />
        <ResyncCard scope={scope} />
      </div>
      <PauseCard scope={scope} />
    </>
  );
}

/** A selector shows what the address names, even if the daemon does not have it. */
const including = (names: string[], name: string): string[] =>
  !name || names.includes(name) ? names : [...names, name];

/** The scope lives only in the address, so a link, a reload and the selectors cannot disagree. */
export function RecoveryPage({ named }: { named: Scope }): JSX.Element {
  const { status } = useLive();
  const choices = choicesOf(status, named);
  const { scope, sources, sinks, tables } = choices;
  const unknown = unknownOf(choices);
  const choose = (next: Scope): void => location.assign(recoveryLink(next));
  const chooseSource = (source: string): void => {
    const keepsSink = choicesOf(status, { ...scope, source }).sinks.includes(named.sink);
    choose({ source, sink: keepsSink ? named.sink : "", table: "" });
  };
  return (
    <>
      <Heading title="Recovery" />
      <div class="card row form">
        <Choice
          label="Source"
          value={scope.source}
          values={including(sources, scope.source)}
          all={sources.length > 1 ? "All sources" : undefined}
          choose={chooseSource}
        />
        <Choice
          label="Sink"
          value={scope.sink}
          values={including(sinks, scope.sink)}
          all={sinks.length > 1 ? "All sinks" : undefined}
          choose={(sink) => choose({ ...scope, sink })}
        />
        <Choice
          label="Table"
          value={scope.table}
          values={including(tables, scope.table)}
          all="All tables"
          choose={(table) => choose({ ...scope, table })}
        />
      </div>
      {unknown ? (
        <p class="message bad" role="alert">{`${unknown} Choose another above.`}</p>
      ) : (
        <Cards key={JSON.stringify(scope)} scope={scope} />
      )}
    </>
  );
}
