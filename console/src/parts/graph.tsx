import dagre from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

import { plural } from "../format";
import { Badge, Note, type Tone } from "./basics";

export interface GraphNode {
  id: string;
  title: string;
  kind: string;
  detail: string;
  tone: Tone;
  state?: string;
  link?: string;
}

export interface GraphEdge {
  from: string;
  to: string;
  /** "flowing" moves; the others are kinds of hop. */
  look?: "flowing" | "failure" | "always" | "one-of";
}

interface Point {
  x: number;
  y: number;
}

interface Layout {
  width: number;
  height: number;
  centres: Map<string, Point>;
  /** For each edge, where it passes the columns that it skips. */
  bends: Point[][];
}

const HEIGHT = 58;
const TIP = 7;
const MOST_NODES = 150;

function layOut(nodes: GraphNode[], edges: GraphEdge[], width: number, gap: number): Layout {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 18, ranksep: gap, marginx: 4, marginy: 12 });
  nodes.forEach(({ id }) => graph.setNode(id, { width, height: HEIGHT }));
  edges.forEach(({ from, to }) => graph.setEdge(from, to, {}));
  dagre.layout(graph);
  const passes = ({ from, to }: GraphEdge): Point[] =>
    (graph.edge(from, to) as { points: Point[] }).points.slice(1, -1).filter((_, at) => at % 2 === 1);
  return {
    ...(graph.graph() as { width: number; height: number }),
    centres: new Map(nodes.map(({ id }) => [id, graph.node(id) as Point])),
    bends: edges.map(passes),
  };
}

/** From the right side of the first box, level through each column between, to the left side of the last. */
function curve(stops: Point[], half: number): string {
  return stops
    .map(({ x, y }, at) => {
      const before = stops[at - 1];
      if (!before) return `M${x + half} ${y}`;
      const middle = (before.x + x) / 2;
      return `C${middle} ${before.y} ${middle} ${y} ${x - half - TIP} ${y}${at + 1 < stops.length ? `H${x + half}` : ""}`;
    })
    .join("");
}

interface GraphProps {
  name: string;
  nodes: GraphNode[];
  edges: GraphEdge[];
  isWide?: boolean;
}

function Drawing({ name, nodes, edges, isWide }: GraphProps): JSX.Element {
  const width = isWide ? 240 : 166;
  const shape = JSON.stringify([nodes.map(({ id }) => id), edges.map(({ from, to }) => [from, to])]);
  const layout = useMemo(() => layOut(nodes, edges, width, isWide ? 170 : 36), [shape]);
  const centre = (id: string): Point => layout.centres.get(id) ?? { x: 0, y: 0 };
  const inOrder = nodes.toSorted(
    ({ id: one }, { id: other }) => centre(one).x - centre(other).x || centre(one).y - centre(other).y,
  );
  return (
    <div class="scrolls" role="group" aria-label={name} tabIndex={0}>
      <div class="graph" style={{ width: `${layout.width}px`, height: `${layout.height}px` }}>
        <svg width={layout.width} height={layout.height} aria-hidden="true">
          {edges.map(({ from, to, look }, at) => (
            <path
              key={at}
              class={look}
              d={curve([centre(from), ...(layout.bends[at] ?? []), centre(to)], width / 2)}
            />
          ))}
          {[...new Set(edges.map(({ to }) => to))].map((id) => (
            <path key={id} class="tip" d={`M${centre(id).x - width / 2} ${centre(id).y}l${-TIP - 1} -4v8z`} />
          ))}
        </svg>
        {inOrder.map(({ id, title, kind, detail, tone, state, link }) => (
          <a
            key={id}
            class={`node ${tone}`}
            href={link}
            title={title}
            style={{
              left: `${centre(id).x - width / 2}px`,
              top: `${centre(id).y - HEIGHT / 2}px`,
              width: `${width}px`,
              height: `${HEIGHT}px`,
            }}
          >
            <b>{title}</b>
            {state && <Badge state={state} tone={tone} />}
            <small>{[kind, detail].filter(Boolean).join(" · ")}</small>
          </a>
        ))}
      </div>
    </div>
  );
}

export function Graph({ nodes, edges, ...rest }: GraphProps): JSX.Element {
  if (nodes.length === 0) return <Note>There is nothing to draw yet.</Note>;
  if (nodes.length > MOST_NODES)
    return <Note>{`${plural(nodes.length, "part")} are too many to draw.`}</Note>;
  const ids = new Set(nodes.map(({ id }) => id));
  return (
    <Drawing {...rest} nodes={nodes} edges={edges.filter(({ from, to }) => ids.has(from) && ids.has(to))} />
  );
}
