// Questions about the blocks and loops of a schedule, which come as a list in the order of the text.

import { count } from "../../page/controls.js";
import { h } from "../../page/dom.js";

export function find(items, selection) {
  return items.find((item) => item.kind === selection?.kind && item.name === selection.name);
}

function children(items, item) {
  return items.filter((other) => items[other.parent] === item);
}

/** From outer to inner. */
export function ancestors(items, item) {
  const parent = items[item.parent];
  return parent ? [...ancestors(items, parent), parent] : [];
}

export function inside(items, item) {
  return items.filter((other) => ancestors(items, other).includes(item));
}

export const isRoot = (item) => item.kind === "block" && item.parent === null;

/** The perfect nest that a loop is in, from outer to inner. */
export function nest(items, loop) {
  const onlyLoopIn = (outer) => {
    const found = children(items, outer);
    return outer.kind === "loop" && found.length === 1 && found[0].kind === "loop"
      ? found[0]
      : null;
  };
  const loops = [loop];
  while (items[loops[0].parent] && onlyLoopIn(items[loops[0].parent]))
    loops.unshift(items[loops[0].parent]);
  while (onlyLoopIn(loops.at(-1))) loops.push(onlyLoopIn(loops.at(-1)));
  return loops;
}

export function tags(item) {
  const tag = (text, kind) => h("span.wb-tag", { class: kind }, text);
  const { pipeline } = item;
  const isAsync = pipeline?.async_stages.length > 0;
  const stages = pipeline && count(Math.max(0, ...pipeline.stage) + 1, "stage");
  return [
    item.loop_kind && item.loop_kind !== "serial" && tag(item.loop_kind),
    item.is_reduction && tag("reduction"),
    item.is_copy && tag("copy"),
    pipeline && tag(isAsync ? `${stages}, async` : stages, isAsync && "wb-async"),
  ];
}
