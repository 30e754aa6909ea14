import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

import type { Action } from "../api/hooks";
import type { Done, TableCounts } from "../api/types";
import { useLive } from "../live";
import { Refused, type Tone } from "./basics";
import { type Column, Grid, labelColumns } from "./grid";

interface ActProps {
  label: string;
  action: Action;
  /** A question, for what cannot be taken back. */
  asks?: string;
  isMain?: boolean;
  isOff?: boolean;
  act: () => unknown;
}

/** It stays in the order of the keyboard while it is off, so that the focus is not lost. */
export function Act({ label, action, asks, isMain, isOff, act }: ActProps): JSX.Element {
  const { isOperator } = useLive();
  const dialog = useRef<HTMLDialogElement>(null);
  const cannot = !isOperator || action.isBusy || isOff;
  const click = (): void => {
    if (cannot) return;
    if (asks) dialog.current?.showModal();
    else act();
  };
  const agree = (): void => {
    dialog.current?.close();
    act();
  };
  return (
    <>
      <button
        type="button"
        class={isMain ? "main" : undefined}
        aria-disabled={cannot}
        title={isOperator ? undefined : "Needs an operator's token"}
        onClick={click}
      >
        {label}
      </button>
      {asks && (
        <dialog ref={dialog} aria-label={label}>
          <p>{asks}</p>
          <div class="row">
            <button type="button" onClick={() => dialog.current?.close()}>
              Back
            </button>
            <button type="button" class="main" onClick={agree}>
              {label}
            </button>
          </div>
        </dialog>
      )}
    </>
  );
}

function CountsOf({ tables }: { tables: TableCounts[] }): JSX.Element {
  const sink: Column<TableCounts>[] = tables[0]?.sink ? [{ title: "sink", cell: (each) => each.sink }] : [];
  const source: Column<TableCounts>[] = tables.some((each) => each.source !== tables[0]?.source)
    ? [{ title: "source", cell: (each) => each.source }]
    : [];
  const differences = (each: TableCounts): number => each.new + each.changed + each.deleted;
  return (
    <Grid
      items={tables.toSorted((one, other) => differences(other) - differences(one))}
      idOf={(each) => `${each.source} ${each.table} ${each.sink}`}
      columns={[...source, { title: "table", cell: (each) => each.table }, ...sink, ...labelColumns]}
      perPage={10}
    />
  );
}

/** Green is only for what has happened in full. */
function toneOfDone({ status, partial }: Done): Tone {
  if (status !== 0) return "bad";
  return partial ? "warn" : "good";
}

/** `takesFocus` is for actions whose button may go away. */
export function Outcome({ action, takesFocus }: { action: Action; takesFocus?: boolean }): JSX.Element {
  const { isBusy, done, refusal } = action;
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (takesFocus && done) box.current?.focus();
  }, [done]);
  return (
    <div ref={box} role="status" class="outcome" tabIndex={-1}>
      {isBusy && <p class="message busy">Working…</p>}
      <Refused refusal={refusal} />
      {done && <p class={`message ${toneOfDone(done)}`}>{done.messages || "done"}</p>}
      {done?.result?.tables && <CountsOf tables={done.result.tables} />}
    </div>
  );
}
