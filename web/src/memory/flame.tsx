import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Memory } from "../data";
import { percent, size } from "../text";
import type { Flame } from "./holdings";

const ROW = 24;
const NARROWEST = 0.015;

export function FlameGraph(props: { root: Flame; frames: Memory["frames"] }): JSX.Element {
  const { root, frames } = props;
  const [focus, setFocus] = useState<number[]>([]);
  const boxes: JSX.Element[] = [];
  let depth = 0;
  const add = (node: Flame, path: number[], left: number, width: number): void => {
    const frame = frames[node.frame];
    const name = frame ? (frame.is_users ? frame.place : frame.function || frame.place) : "all";
    const title = `${frame?.place ?? name}: ${size(node.bytes)}, ${percent(node.bytes / root.bytes)}`;
    depth = Math.max(depth, path.length);
    boxes.push(
      <button
        key={path.join()}
        class={frame?.is_users ? "own" : ""}
        style={`left: ${100 * left}%; width: ${100 * width}%; top: ${ROW * path.length}px`}
        title={title}
        aria-label={title}
        onClick={() => setFocus(path)}
      >
        {name} <small>{size(node.bytes)}</small>
      </button>,
    );
    const focused =
      width === 1 && node.children.find((child) => child.frame === focus[path.length]);
    if (focused) return add(focused, [...path, focused.frame], 0, 1);
    for (const child of [...node.children].sort((a, b) => b.bytes - a.bytes)) {
      const share = (width * child.bytes) / node.bytes;
      if (share >= NARROWEST) add(child, [...path, child.frame], left, share);
      left += share;
    }
  };
  add(root, [], 0, 1);
  return (
    <div
      class="flame"
      role="group"
      aria-label="Flame graph"
      style={`height: ${ROW * (depth + 1)}px`}
    >
      {boxes}
    </div>
  );
}
