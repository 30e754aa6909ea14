import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { useAnswer } from "../api/hooks";
import type { Job } from "../api/types";
import { count, duration, plural, rate, size, sum } from "../format";
import { tableId, useLive } from "../live";
import { Badge, Card, Figures, Heading, Note } from "../parts/basics";
import { Grid, labelColumns } from "../parts/grid";
import { tableLink } from "../places";
import { type Concern, concernsOf } from "./concerns";
import { Pipeline } from "./pipeline";

const MOST_CONCERNS = 10;

function Attention({ concerns }: { concerns: Concern[] }): JSX.Element {
  return (
    <Card title="Needs attention">
      <ul class="concerns">
        {concerns.slice(0, MOST_CONCERNS).map(({ tone, who, why, link }, at) => (
          <li key={at} class={`message ${tone}`}>
            <a href={link}>{who}</a> {why}
          </li>
        ))}
      </ul>
      {concerns.length > MOST_CONCERNS && (
        <Note>{`And ${count(concerns.length - MOST_CONCERNS)} more. The tables below can be searched by their state.`}</Note>
      )}
    </Card>
  );
}

function Tables(): JSX.Element {
  const { status, rateOf } = useLive();
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const tables = status.tables.filter((each) =>
    [each.source, each.table, each.state, each.capture].some((text) => text.toLowerCase().includes(wanted)),
  );
  const box = (
    <input
      type="search"
      aria-label="Search tables"
      placeholder="Name or state"
      value={search}
      onInput={(event) => setSearch(event.currentTarget.value)}
    />
  );
  return (
    <Card title="Tables" tools={box}>
      <Grid
        items={tables}
        idOf={tableId}
        columns={[
          { title: "table", cell: (each) => <a href={tableLink(each)}>{each.table}</a> },
          { title: "state", cell: (each) => <Badge state={each.state} /> },
          { title: "source", cell: (each) => each.source },
          { title: "capture", cell: (each) => each.capture },
          { title: "rate", cell: (each) => rate(rateOf(each)), isNumber: true },
          { title: "lag", cell: (each) => duration(each.lag_seconds), isNumber: true },
          { title: "rows", cell: (each) => count(each.rows), isNumber: true },
          ...labelColumns,
        ]}
      />
      {tables.length === 0 && <Note>{wanted ? "No table matches." : "No table is captured yet."}</Note>}
    </Card>
  );
}

export function OverviewPage(): JSX.Element {
  const { status, rateOf } = useLive();
  const concerns = concernsOf(status, useAnswer<{ jobs: Job[] }>("jobs", 10).data?.jobs ?? []);
  const worstLag = (parts: { lag_seconds: number }[]): number =>
    Math.max(0, ...parts.map((each) => each.lag_seconds));
  return (
    <>
      <Heading title="Overview">
        <Badge
          state={concerns.length === 0 ? "all is well" : `${plural(concerns.length, "thing")} to look at`}
          tone={concerns[0]?.tone ?? "good"}
        />
      </Heading>
      <Figures
        figures={{
          Changes: rate(sum(status.tables.map(rateOf))),
          "Longest lag": duration(worstLag([...status.sources, ...status.sinks])),
          "Events waiting": count(sum(status.sinks.map((each) => each.waiting))),
          Tables: count(status.tables.length),
          "On disk": size(sum(status.sources.map((each) => each.disk_bytes))),
        }}
      />
      {concerns.length > 0 && <Attention concerns={concerns} />}
      <Card title="Pipeline">
        <Pipeline />
        {status.sources.flatMap(({ source, warnings }) =>
          warnings.map((warning) => <Note key={source + warning}>{`Source ${source}: ${warning}`}</Note>),
        )}
        {status.sinks.flatMap(({ sink, warnings }) =>
          warnings.map((warning) => <Note key={sink + warning}>{`Sink ${sink}: ${warning}`}</Note>),
        )}
      </Card>
      <Tables />
    </>
  );
}
